import os
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from treesearch.data import actions
from treesearch.data.protocols import split
from treesearch.data.readers import read_for_prediction
from treesearch.data.readers.pickles import read_pickle
from treesearch.data.skeletons import COCO17, NTU25
from treesearch.errors import UserError

TRAIN = [f"S001C002P00{p}R001A0{a}" for p in (1, 2) for a in ("01", "50", "51")]
TEST = [f"S001C001P003R001A0{a}" for a in ("01", "50", "51")]
FIRST_ID = 72057594037930240


@pytest.fixture
def clips(person):
    def make(seed, name):
        people = [person(seed, 20 + seed), person(seed + 50, 20 + seed, x=1, motion=0.02)]
        return np.stack(people[: 1 + (name[-2] == "5")], axis=1).astype("f2").astype("f4")

    return {name: make(seed, name) for seed, name in enumerate(TRAIN + TEST)}


def skeleton_text(frames):
    """`frames` holds, for each frame, a dictionary from tracking id to pose."""
    lines = [len(frames)]
    for bodies in frames:
        lines.append(len(bodies))
        for body, pose in bodies.items():
            lines += [f"{FIRST_ID + body} 0 1 1 1 1 0 0.02 0.05 2", 25]
            lines += [
                f"{x} {y} {z} 277.4 191.8 1036.2 519.1 -0.2 0.05 0.9 -0.1 2" for x, y, z in pose
            ]
    return "\r\n".join(map(str, lines)).replace("nan", "NaN") + "\r\n"


def padded(clips, names):
    array = np.zeros((len(names), 300, 2, 25, 3), np.float32)
    for row, name in zip(array, names, strict=True):
        row[: len(clips[name]), : clips[name].shape[1]] = clips[name]
    return array


def labels(names):
    return [int(name[-3:]) - 1 for name in names]


def write_ntu(folder, clips):
    for name, clip in clips.items():
        frames = [dict(list(enumerate(poses))[:: (-1) ** n]) for n, poses in enumerate(clip)]
        text = skeleton_text([{}, *frames[:5], {}, *frames[5:]])
        (folder / f"{name}.skeleton").write_bytes(text.encode())
    return folder


def write_zips(folder, clips):
    for number, path in enumerate(sorted(write_ntu(folder, clips).iterdir())):
        with zipfile.ZipFile(folder / f"{number % 2}.zip", "a", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, f"nturgb+d_skeletons/{path.name}")
        path.unlink()
    return folder


def write_pyskl(folder, clips, protocol=4, label=lambda name: int(name[-3:]) - 1):
    annotations = [
        {
            "frame_dir": name,
            "label": np.int64(label(name)),
            "keypoint": clip.swapaxes(0, 1).astype("f2"),
        }
        for name, clip in clips.items()
    ]
    content = {"split": {"xsub_train": TRAIN, "xsub_val": TEST}, "annotations": annotations}
    (folder / "ntu60_3danno.pkl").write_bytes(pickle.dumps(content, protocol))
    return folder / "ntu60_3danno.pkl"


def write_stgcn(folder, clips):
    for side, names in ("train", TRAIN), ("val", TEST):
        np.save(folder / f"{side}_data.npy", padded(clips, names).transpose(0, 4, 1, 3, 2))
        content = [f"{name}.skeleton" for name in names], labels(names)
        (folder / f"{side}_label.pkl").write_bytes(pickle.dumps(content))
    return folder


def write_ctrgcn(folder, clips):
    arrays = {}
    for side, names in ("train", TRAIN), ("test", TEST):
        bodies = padded(clips, names)
        alone = ~bodies[:, :, 1].any(axis=(1, 2, 3))
        bodies[alone, :, 1] = bodies[alone, :, 0]
        arrays[f"x_{side}"] = bodies.reshape(len(names), 300, 150)
        arrays[f"y_{side}"] = np.eye(120)[labels(names)]
    np.savez(folder / "NTU120_CSub.npz", **arrays)
    return folder / "NTU120_CSub.npz"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


FORMATS = [
    ("ntu", write_ntu),
    ("ntu", write_zips),
    ("pyskl", write_pyskl),
    ("stgcn", write_stgcn),
    ("ctrgcn", write_ctrgcn),
]


@pytest.mark.parametrize(("format", "write"), FORMATS)
def test_every_format_gives_the_same_clips(folder, clips, load, format, write):
    source = write(folder, clips)
    data = load(format, source)
    names = TRAIN + TEST if format == "ctrgcn" else data.clips
    assert sorted(names) == sorted(clips)
    assert data.layout == NTU25
    assert [data.classes[n] for n in data.labels] == [actions.NTU[n] for n in labels(names)]
    predicted = read_for_prediction(format, source, NTU25)
    for name, clip, again in zip(names, data.clips, predicted, strict=True):
        assert_array_equal(data.keypoints(clip), clips[name], strict=True)
        assert again.id == clip
        assert_array_equal(again.keypoints, clips[name])
    protocol = split(data)
    assert protocol.name == "xsub"
    assert sorted(names[n] for n in protocol.folds[0].test) == TEST
    assert sorted(names[n] for n in split(data, "mutual11-xsub").folds[0].test) == TEST[1:]
    with pytest.raises(UserError, match=r"ntu25.*coco17"):
        list(read_for_prediction(format, source, COCO17))


@pytest.mark.parametrize(("format", "write"), FORMATS[1:])
def test_a_packed_file_that_is_cut_short_is_refused(folder, clips, load, format, write):
    source = write(folder, clips)
    largest = max(folder.iterdir(), key=lambda path: path.stat().st_size)
    os.truncate(largest, largest.stat().st_size // 2)
    with pytest.raises(UserError, match=largest.name):
        load(format, source)


def test_ctrgcn_centring_does_not_hide_the_joint_at_the_origin(folder, clips, load):
    for clip in clips.values():
        clip[:, 0, 1] = clip[:, 0].mean(axis=1)
        clip -= clip[0, 0, 1].copy()
    data = load("ctrgcn", write_ctrgcn(folder, clips))
    assert_array_equal(data.keypoints("train/1"), clips[TRAIN[1]])


def test_tracking_ids_that_change_and_nan_joints(folder, person, load):
    pair = np.stack([person(0), person(1, x=1, motion=0.03)], axis=1)
    pair[7, 0, 3] = np.nan
    frames = [{n // 15: first, 10 + n // 25: second} for n, (first, second) in enumerate(pair)]
    (folder / f"{TRAIN[1]}.skeleton").write_text(skeleton_text(frames))
    assert_allclose(load("ntu", folder).keypoints(TRAIN[1]), pair, rtol=1e-6)


def test_empty_damaged_and_officially_broken_files_are_skipped(folder, clips, load):
    write_ntu(folder, clips)
    (folder / "NTU_RGBD_samples_with_missing_skeletons.txt").write_text(f"Omit:\n\n{TEST[0]}\n")
    (folder / f"{TRAIN[0]}.skeleton").write_text("2\n0\n0\n")
    (folder / f"{TRAIN[1]}.skeleton").write_text("")
    os.truncate(folder / f"{TRAIN[2]}.skeleton", 5000)
    reasons = {entry["clip"]: entry["reason"] for entry in load("ntu", folder).skipped}
    assert list(reasons) == [TEST[0], *TRAIN[:3]]
    for name, word in zip(reasons, ["authors", "Nobody", "damaged", "damaged"], strict=True):
        assert word in reasons[name]


def test_labels_that_regroup_ntu_actions_are_kept(folder, clips, load):
    data = load("pyskl", write_pyskl(folder, clips, label=lambda name: name[-2] == "5"))
    assert data.classes == ("0", "1")
    assert data.subject_count == 3


def test_a_2d_pickle_keeps_its_scores_apart(folder, person, load):
    points = (np.abs(person(0, joints=17)[None, ..., :2]) * 1900).astype("f2")
    scores = np.full(points.shape[:3], 0.5, "f2")
    scores[0, 3, 4] = 0
    entry = {"frame_dir": "a", "label": 7, "keypoint": points, "keypoint_score": scores}
    (folder / "a.pkl").write_bytes(pickle.dumps({"split": {}, "annotations": [entry]}))
    data = load("pyskl", folder)
    expected = np.concatenate([points, scores[..., None]], -1).swapaxes(0, 1)
    expected[3, 0, 4] = np.nan
    assert (data.layout, data.classes) == (COCO17, ("7",))
    assert_array_equal(data.keypoints("a"), expected)


@pytest.mark.parametrize("protocol", range(6))
def test_every_pickle_protocol_reads_as_python_reads_it(tmp_path, protocol):
    array = np.arange(600).reshape(20, 30)
    arrays = [
        array.astype(">f4"),
        np.asfortranarray(array),
        array[:1, :2],
        array[:0],
        array[::2].T,
    ]
    content = {"plain": [1, -(2**70), 2.5, "é", None, True, (1, 2, 3, 4), np.float16(3)]}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({**content, "arrays": arrays}, protocol))
    read = read_pickle(tmp_path / "a.pkl")
    assert read["plain"] == content["plain"]
    with (tmp_path / "a.pkl").open("rb") as file:
        for stored, expected in zip(read["arrays"], arrays, strict=True):
            assert_array_equal(stored.load(file), expected)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_never_runs_code(tmp_path, load, protocol):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content in MakesAFolder(), np.array([None]):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps({"annotations": [content]}, protocol))
        with pytest.raises(UserError, match="could run code"):
            load("pyskl", tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()
