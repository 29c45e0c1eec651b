import json

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from treesearch.data.layouts import load_layout
from treesearch.data.readers import read_for_prediction
from treesearch.data.skeletons import COCO17, MEDIAPIPE33, NTU25, OPENPOSE25
from treesearch.errors import UserError


@pytest.fixture
def pair(person):
    """Two people in pixels, with a confidence."""

    def make(joints):
        people = [person(0, 30, x=1, joints=joints), person(1, 30, 2, motion=0.03, joints=joints)]
        pixels = (np.stack(people, axis=1) + 1) * 200
        pixels[..., 2] = 0.75
        return pixels

    return make


def write_table(path, rows, separator=","):
    path.write_text("\n".join(separator.join(map(str, row)) for row in rows))
    return path


@pytest.mark.parametrize(("joints", "key"), [(25, "pose_keypoints_2d"), (18, "pose_keypoints")])
def test_openpose_frames_are_ordered_by_number_and_keep_their_gaps(
    tmp_path, pair, read, joints, key
):
    expected = pair(joints)
    (folder := tmp_path / "videos/cam2").mkdir(parents=True)
    for frame, poses in enumerate(expected):
        listed = poses[:: (-1) ** frame] if frame else []
        people = [{"person_id": [-1], key: pose.ravel().tolist()} for pose in listed]
        (folder / f"cam2_{frame}_keypoints.json").write_text(json.dumps({"people": people}))
    (folder / "cam2_11_keypoints.json").unlink()
    (folder / "cam2_12_keypoints.json").write_text('{"peop')
    (folder / "._cam2_1_keypoints.json").write_bytes(b"\0\xff")
    expected[11:13] = np.nan
    layout, clip = read(folder)
    assert layout == load_layout(f"openpose{joints}")
    assert_array_equal(clip, expected[1:])
    for source in folder, folder.parent:
        [predicted] = read_for_prediction("openpose", source, layout)
        assert predicted.id == "cam2"
        assert_array_equal(predicted.keypoints, clip)
    with pytest.raises(UserError, match=f"openpose{joints}.*ntu25"):
        read(folder, layout="ntu25")


def test_frames_of_two_videos_in_one_folder_are_refused(tmp_path, read):
    for name in "a_0", "b_0":
        (tmp_path / f"{name}_keypoints.json").write_text('{"people": []}')
    with pytest.raises(UserError, match="two videos"):
        read(tmp_path)


@pytest.mark.parametrize("ids", [None, "steady", "changing"])
def test_alphapose_results_in_any_order(tmp_path, pair, read, ids):
    expected = pair(17)
    entries = [
        {"image_id": f"{frame}.jpg", "keypoints": pose.ravel().tolist()}
        | ({"idx": slot + 2 * (ids == "changing") * (frame // 10)} if ids else {})
        for frame, poses in enumerate(expected)
        for slot, pose in enumerate(poses)
    ]
    entries.sort(key=lambda entry: (entry["image_id"], entry["keypoints"][0] % 1))
    (tmp_path / "results.json").write_text(json.dumps(entries))
    layout, clip = read("results.json")
    assert layout == COCO17
    assert_array_equal(clip, expected)


def test_a_list_of_frames_with_a_key_for_each_role(tmp_path, pair, read):
    expected = pair(25)
    frames = [{"n": 0, "a": a.ravel().tolist(), "b": b.ravel().tolist()} for a, b in expected]
    (tmp_path / "clip.json").write_text(json.dumps(frames))
    layout, clip = read("clip.json")
    assert layout == OPENPOSE25
    assert_array_equal(clip, expected)


@pytest.mark.parametrize(
    "column",
    [
        "{axis}_{number}",
        "{axis}{from_one}",
        "{name}_{axis}",
        "landmark_{number}.{axis}",
        "{Camel}",
    ],
)
def test_mediapipe_columns_in_any_spelling_and_order(tmp_path, person, read, column):
    expected = np.concatenate([person(0, joints=33), np.full((40, 33, 1), 0.5, "f4")], axis=2)
    header = [
        column.format(
            axis=axis,
            number=number,
            from_one=number + 1,
            name=name.upper(),
            Camel=f"{name}_{axis}".title().replace("_", ""),
        )
        for number, name in enumerate(MEDIAPIPE33.joints)
        for axis in ("x", "y", "z", "visibility")
    ]
    order = np.random.default_rng(0).permutation(len(header))
    rows = [[header[i] for i in order], *expected.reshape(40, -1)[:, order].tolist()]
    path = write_table(tmp_path / "poses.csv", rows)
    layout, clip = read(path)
    assert layout == load_layout("mediapipe33:xyzc")
    assert_array_equal(clip[:, 0], expected)
    [flat] = read_for_prediction("mediapipe", path, MEDIAPIPE33)
    assert_array_equal(flat.keypoints[:, 0], expected[..., [0, 1, 3]])


def test_a_table_of_two_people_with_a_title_decimal_commas_and_empty_cells(tmp_path, pair, read):
    expected = pair(17)
    expected[4, 1, 2] = np.nan
    axes = [f"{name} {axis}" for name in COCO17.joints for axis in ("x", "y", "score")]
    rows = [
        [frame, slot, *(str(v).replace(".", ",").replace("nan", "") for v in pose.ravel())]
        for slot in (1, 0)
        for frame, pose in enumerate(expected[:, slot])
    ]
    write_table(tmp_path / "t.csv", [["Export"], [], ["Frame", "Person ID", *axes], *rows], ";")
    assert_array_equal(read("t.csv")[1], expected)


@pytest.mark.parametrize("axis_row", [False, True])
def test_a_workbook_with_each_name_above_three_columns(tmp_path, person, read, axis_row):
    expected = person(0)
    names = ["".join(reversed(name.title().split("_", 1))) for name in NTU25.joints]
    names[:2], names[20] = ["SpineBase", "SpineMid"], "SpineShoulder"
    names[21], names[23] = "HandTipLeft", "HandTipRight"
    order = np.argsort(names)
    book = openpyxl.Workbook()
    book.active.append(
        ["Time", *(cell for i in order for cell in (names[i], None, None)), "Angle"]
    )
    if axis_row:
        book.active.append([None, *"XYZ" * 25])
    for pose in expected:
        book.active.append(["12:00", *pose[order].ravel().tolist(), 90])
    book.save(tmp_path / "walk.xlsx")
    layout, clip = read("walk.xlsx")
    assert layout == NTU25
    assert_array_equal(clip[:, 0], expected)


def test_names_above_pairs_of_axes_with_a_layout_file(tmp_path, read):
    (tmp_path / "l.yaml").write_text("joints: [a, b]\nbones: [[a, b]]\ncenter: a\naxes: [x, y]")
    write_table(tmp_path / "t.csv", [["b", "b", "a", "a"], "xyxy", [1, 2, 3, 4]])
    assert read("t.csv", layout=tmp_path / "l.yaml")[1].tolist() == [[[[3, 4], [1, 2]]]]


@pytest.mark.parametrize(
    ("rows", "layout", "message"),
    [
        ([[0, 1, 1, 1, "one"]], None, "row 2: 'one' is not a number"),
        ([[0, 1, 1, 1, '"1,250"']], None, "decimals or thousands"),
        ([[0, 1, 1, 1, 1, 1]], None, "more cells"),
        ([[frame, 1, 1, 1, 1] for frame in (0, 1, 0, 1)], None, "start again"),
        ([[frame, 1, 1, 1, 1] for frame in (0, 10**9)], None, "over the limit"),
        ([], None, "no frames"),
        ([[0, 1, 1, 1, 1]], "coco17", "2 joints.*coco17"),
    ],
)
def test_an_unclear_pose_table_is_refused(tmp_path, read, rows, layout, message):
    write_table(tmp_path / "t.csv", [["frame", "x0", "y0", "x1", "y1"], *rows])
    with pytest.raises(UserError, match=message):
        read("t.csv", layout=layout)
