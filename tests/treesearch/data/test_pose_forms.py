"""The same poses, as the tools in the field spell them."""

import json
import pickle

import numpy as np
import pandas
import pytest
from numpy.testing import assert_array_equal

from treesearch.data.readers import read_for_prediction
from treesearch.data.readers.frame_names import frame_numbers
from treesearch.data.skeletons import AZURE32, COCO17, DREAM10, MEDIAPIPE33, MEDIAPIPE75
from treesearch.errors import UserError

AXES = ("x", "y", "score")


@pytest.fixture
def pair(body):
    """(frames, 2, coco17, x y confidence) in pixels."""
    people = [body(COCO17, 0, 12), body(COCO17, 1, 12) * 0.6 + [1, 0, 0]]
    return (np.stack(people, axis=1) * [100, -100, 0] + [300, 300, 0.5]).astype("f4")


def long_table(pair, frame="frame", joint=lambda number: COCO17.joints[number]):
    scale = 1 if frame == "frame" else 0.033
    rows = [(f * scale, p, joint(j), *pair[f, p, j]) for f, p, j in np.ndindex(pair.shape[:3])]
    return pandas.DataFrame(rows, columns=[frame, "person_id", "keypoint", *AXES])


def deeplabcut(pair):
    levels = [["net"], ["ann", "bob"], COCO17.joints, ["x", "y", "likelihood"]]
    names = ["scorer", "individuals", "bodyparts", "coords"]
    columns = pandas.MultiIndex.from_product(levels, names=names)
    return pandas.DataFrame(pair.reshape(len(pair), -1), columns=columns)


def side_by_side(pair):
    names = [f"p{p}_{joint}_{axis}" for p in (1, 2) for joint in COCO17.joints for axis in AXES]
    return pandas.DataFrame(pair.reshape(len(pair), -1), columns=names)


@pytest.mark.parametrize(
    "form",
    [
        long_table,
        lambda pair: long_table(pair).sort_values(["keypoint", "frame"]),
        lambda pair: long_table(pair, joint=int).drop(columns="person_id"),
        lambda pair: long_table(pair, "timestamp_ms", joint=lambda number: number + 1),
        lambda pair: long_table(pair, "time").sort_values("person_id", kind="stable"),
        deeplabcut,
        side_by_side,
        lambda pair: pandas.DataFrame(pair.reshape(len(pair), -1)),
    ],
)
def test_tables_of_two_people(tmp_path, pair, read, form):
    table = form(pair)
    table.to_csv(tmp_path / "t.csv")
    bare = 0 in table.columns
    layout, clip = read("t.csv", layout="coco17" if bare else None)
    assert layout == COCO17
    assert_array_equal(clip, pair)
    [predicted] = read_for_prediction("arrays", [table], COCO17)
    assert_array_equal(predicted.keypoints, pair)


@pytest.mark.parametrize(("person", "shift"), [(0, 50), (1, 1)])
def test_two_takes_in_one_table_are_not_two_people(tmp_path, pair, read, person, shift):
    take = long_table(pair[:, :1])
    again = take.assign(person_id=person, x=take.x + shift)
    pandas.concat([take, again]).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(UserError, match="start again"):
        read("t.csv")


def test_a_table_that_labels_its_rows_is_cut_into_clips(pair, load):
    takes = [long_table(pair[:, [n]]).assign(person_id=name) for n, name in enumerate("ab")]
    table = pandas.concat(takes).eval("action = frame // 8")
    data = load("manifest", table)
    assert data.clips == [f"table/{n}@{frames}" for n in (1, 2) for frames in ("0-8", "8-12")]
    assert (data.subjects, data.labels.tolist()) == (list("aabb"), [0, 1, 0, 1])
    assert_array_equal(data.keypoints("table/2@8-12"), pair[8:, 1:])


def instances(poses):
    return [
        {"keypoints": pose[:, :2].tolist(), "keypoint_scores": pose[:, 2].tolist(), "bbox": []}
        for pose in poses
    ]


def flat(poses, key):
    return [{key: pose.ravel().tolist()} for pose in poses]


def points(pose):
    return [dict(zip(AXES, point, strict=True)) for point in pose.tolist()]


@pytest.mark.parametrize(
    "form",
    [
        lambda clip: [{"frame_id": n, "instances": instances(p)} for n, p in enumerate(clip)],
        lambda clip: {
            "meta_info": {"keypoint_id2name": dict(enumerate(COCO17.joints))},
            "instance_info": [
                {"frame_id": n + 1, "instances": instances(p)} for n, p in enumerate(clip)
            ],
        },
        lambda clip: {
            f"{n}.jpg": {"version": "AlphaPose v0.3", "people": flat(p, "pose_keypoints_2d")}
            for n, p in reversed(list(enumerate(clip)))
        },
        lambda clip: {f"{n}.png": {"bodies": flat(p, "joints")} for n, p in enumerate(clip)},
        lambda clip: {"frames": [{"poses": [points(pose) for pose in p]} for p in clip]},
        lambda clip: [
            [dict(zip(COCO17.joints, points(pose), strict=True)) for pose in p] for p in clip
        ],
        lambda clip: clip.tolist(),
    ],
)
def test_json_of_two_people(tmp_path, pair, read, form):
    (tmp_path / "a.json").write_text(json.dumps(form(pair)))
    layout, clip = read("a.json")
    assert layout == COCO17
    assert_array_equal(clip, pair)


def test_unknown_json_is_described_and_not_called_empty(tmp_path, read):
    (tmp_path / "a.json").write_text('[{"boxes": [1, 2], "tag": "a"}]')
    with pytest.raises(UserError, match="JSON with the keys boxes, tag"):
        read("a.json")


def write_yolo(path, poses):
    lines = (" ".join(map(str, [0, 1, 1, 1, 1, *pose.ravel(), 0.8, 7])) for pose in poses)
    path.with_suffix(".txt").write_text("\n".join(lines))


@pytest.mark.parametrize(
    "write",
    [
        write_yolo,
        lambda path, poses: np.savez(path, coordinates=poses),
        lambda path, poses: path.with_suffix(".json").write_text(json.dumps(instances(poses))),
    ],
)
def test_a_file_for_each_frame(tmp_path, pair, read, write):
    (tmp_path / "video").mkdir()
    for frame in set(range(12)) - {4}:
        write(tmp_path / f"video/cam2_{frame}", pair[frame])
    pair[4] = np.nan
    assert_array_equal(read("video")[1], pair)


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["c1_9.jpg", "c1_12.jpg"], [9, 12]),
        (["7_cam2.png", "9_cam2.png"], [7, 9]),
        (["10_00_08.05.png", "10_00_07.7.png", "10_00_07.65.png"], [2, 1, 0]),
        (["1700000000066.jpg", "1700000000033.jpg"], [1, 0]),
        (["20300102_235959_900.jpg", "20300103_000000_000.jpg"], [0, 1]),
    ],
)
def test_images_are_ordered_by_their_number_or_their_time(names, numbers):
    assert frame_numbers(names) == numbers


def test_pyskl_s_order_and_one_pickle_a_video(tmp_path, pair, read, load):
    people_first = pair.swapaxes(0, 1)
    assert_array_equal(read(people_first, layout="coco17")[1], pair)
    for label in range(2):
        video = {"keypoint": people_first[..., :2], "keypoint_score": people_first[..., 2]}
        (tmp_path / f"v{label}.pkl").write_bytes(pickle.dumps(video | {"label": label}))
    assert_array_equal(read("v0.pkl")[1], pair)
    data = load("pyskl", tmp_path, name="videos")
    assert (data.clips, data.classes) == (["v0", "v1"], ("0", "1"))


def test_whole_bodies_lose_their_face_and_may_lose_their_hands(tmp_path, person, read):
    whole = np.abs(person(0, joints=133)) * [200, 200, 1]
    entries = [{"image_id": n, "keypoints": pose.ravel().tolist()} for n, pose in enumerate(whole)]
    (tmp_path / "a.json").write_text(json.dumps(entries))
    assert_array_equal(read("a.json")[1][:, 0], whole[:, np.r_[:23, 91:133]].astype("f4"))
    assert_array_equal(read(whole, layout="coco17")[1][:, 0], whole[:, :17].astype("f4"))


def test_holistic_as_flat_frames_and_as_a_long_table(tmp_path, person, read):
    joints = person(0, 6, joints=543)
    kept = joints[:, np.r_[:33, 501:543]]
    body = np.concatenate([joints[:, :33], np.ones((6, 33, 1), "f4")], axis=2)
    (tmp_path / "frames").mkdir()
    for frame in range(6):
        np.save(tmp_path / f"frames/{frame}", np.append(body[frame], joints[frame, 33:]))
    parts = {"pose": 33, "face": 468, "left_hand": 21, "right_hand": 21}
    names = [(part, number) for part, count in parts.items() for number in range(count)]
    rows = [(f, *names[j], *joints[f, j]) for f, j in np.ndindex(6, 543)]
    table = pandas.DataFrame(rows, columns=["frame", "type", "landmark_index", *"xyz"])
    table.to_csv(tmp_path / "long.csv", index=False)
    for path in "frames", "long.csv":
        layout, clip = read(path)
        assert layout.joints == MEDIAPIPE75.joints
        assert_array_equal(clip[:, 0, :, :3], kept)


def test_a_mistyped_or_abbreviated_joint_is_known_by_its_place(tmp_path, person, read):
    clip = person(0, joints=33)
    twice = [*MEDIAPIPE33.joints[:4], "right_eye_outer", *MEDIAPIPE33.joints[5:]]
    for joints in twice, [f"L{number}" for number in range(33)]:
        header = ",".join(f"{joint}_{axis}" for joint in joints for axis in "xyz")
        np.savetxt(tmp_path / "t.csv", clip.reshape(40, -1), "%s", ",", header=header, comments="")
        layout, found = read("t.csv")
        assert layout.name == "mediapipe33"
        assert_array_equal(found[:, 0], clip)


def test_kinect_rows_without_a_header(tmp_path, person, read):
    pair = np.stack([person(0), person(1, x=1, motion=0.03)], axis=1)
    np.savetxt(tmp_path / "pku.skeleton", pair.reshape(40, -1))
    assert_array_equal(read("pku.skeleton")[1], pair)
    states = np.concatenate([pair[:, 0], np.full((40, 25, 1), 2)], axis=2)
    states[3, 5, 3], pair[3, 0, 5] = 0, np.nan
    rows = np.column_stack([np.arange(40) * 333, states.reshape(40, -1)])
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", newline=",\n")
    assert_array_equal(read("rows.csv", layout="ntu25")[1], pair[:, :1])
    with pytest.raises(UserError, match=r"101 numbers.*--layout"):
        read("rows.csv")


def test_azure_kinect_and_dream(tmp_path, person, read):
    clip = person(0, joints=32)
    frames = [{"bodies": [{"body_id": 1, "joint_positions": pose.tolist()}]} for pose in clip]
    names = [name.upper() for name in AZURE32.joints]
    (tmp_path / "azure.json").write_text(json.dumps({"joint_names": names, "frames": frames}))
    series = {
        name.replace("shoulder", "sholder"): dict(zip("xyz", clip[:, n].T.tolist(), strict=True))
        for n, name in enumerate(DREAM10.joints)
    }
    (tmp_path / "dream.json").write_text(json.dumps({"skeleton": series}, sort_keys=True))
    for path, expected in ("azure.json", AZURE32), ("dream.json", DREAM10):
        layout, found = read(path)
        assert layout.joints == expected.joints
        assert_array_equal(found[:, 0], clip[:, : len(expected.joints)])


def test_trc_markers_get_a_layout_of_their_own(tmp_path, body, read):
    clip = body(COCO17)[:, 5:]
    markers = [
        side + part
        for part in ("Shoulder", "Elbow", "Wrist", "Hip", "Knee", "Ankle")
        for side in "LR"
    ]
    lines = [
        "PathFileType\t4\t(X/Y/Z)\twalk.trc",
        "Frame#\tTime\t" + "\t\t\t".join(markers),
        "\t\t" + "\t".join(f"{axis}{n}" for n in range(1, 13) for axis in "XYZ"),
        "",
        *("\t".join(map(str, [n + 1, n / 30, *pose.ravel()])) for n, pose in enumerate(clip)),
    ]
    (tmp_path / "walk.trc").write_text("\n".join(lines))
    layout, found = read("walk.trc")
    assert (layout.joints, layout.up) == (COCO17.joints[5:], "y")
    assert (4, 5) in layout.mirror
    assert {(n, n + 2) for n in (0, 1, 2, 3, 6, 7, 8, 9)} <= {
        tuple(sorted(b)) for b in layout.bones
    }
    [predicted] = read_for_prediction("poses", tmp_path / "walk.trc", layout)
    assert_array_equal([found[:, 0], predicted.keypoints[:, 0]], [clip, clip])


def test_hands_without_a_visibility_are_kept(tmp_path, person, read):
    clip = person(0, joints=21)
    header = ",".join(f"{axis}{n}" for n in range(21) for axis in "xyzv")
    rows = np.pad(clip, [(0, 0), (0, 0), (0, 1)]).reshape(40, -1)
    np.savetxt(tmp_path / "t.csv", rows, "%s", ",", header=header, comments="")
    layout, found = read("t.csv")
    assert layout.name == "hand21"
    assert_array_equal(found[:, 0, :, :3], clip)


def test_a_word_among_bare_numbers_shifts_no_column(tmp_path, read):
    (tmp_path / "t.csv").write_text("Title\n" + ",".join(["7", "#DIV/0!", *["1"] * 74]))
    with pytest.raises(UserError, match="'#DIV/0!' is not a number"):
        read("t.csv", layout="ntu25")
