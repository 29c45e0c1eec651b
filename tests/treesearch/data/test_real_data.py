"""Checks on the public datasets, which are not part of the project."""

import csv
from collections import Counter, defaultdict

import pytest

from treesearch.data.protocols import split
from treesearch.data.readers import ntu_names


def copy_groups(data):
    return {frozenset(data.clips[n].split("/")[-1] for n in group) for group in data.copies}


def test_utd_mhad_has_no_copies(real, load):
    data = load("utd-mhad", real / "utd-mhad")
    [fold] = split(data).folds
    assert (len(fold.train) + len(fold.val), len(fold.test), len(data.classes)) == (431, 430, 27)
    assert data.copies == []


def test_sbu(real, load):
    data = load("sbu", real / "sbu")
    assert [len(fold.test) for fold in split(data).folds] == [55, 52, 56, 54, 65]
    assert (data.subject_count, set(data.people_per_clip)) == (7, {2})


def test_nw_ucla_s_95_copies_are_found(real, load):
    data = load("nw-ucla", real / "nw-ucla")
    pairs = (real / "nw-ucla/duplicates_v02_v03.txt").read_text().splitlines()
    assert len({frozenset(pair.split()) for pair in pairs} & copy_groups(data)) == 95
    for name, training in (None, 925), ("published", 1020):
        [fold] = split(data, name).folds
        assert (len(fold.train) + len(fold.val), len(fold.test)) == (training, 464)


def test_the_gait_set_s_recording_groups_are_found(real, manifest, load):
    root, rows, groups = real / "asd-kinect-gait", [], defaultdict(set)
    for row in csv.DictReader((root / "participants.csv").read_text().splitlines()):
        folder = "Typical" if row["group"] == "td" else "Autism/children with ASD"
        clip = row["group"] + row["id"]
        path = root / folder / row["id"] / "video/8.xlsx"
        rows.append({"path": path, "label": row["group"], "clip": clip})
        groups[row["recording_group"]].add(clip)
    data = load("manifest", manifest(rows))
    assert (len(data), data.layout.name) == (100, "ntu25")
    assert copy_groups(data) == {frozenset(group) for group in groups.values() if len(group) > 1}


@pytest.mark.parametrize(
    ("path", "layout", "frames"),
    [
        ("format-samples/openpose/tall_man", "openpose25", 135),
        ("format-samples/mmasd", "openpose25", 1),
        ("format-samples/alphapose/alpha_pose_kunkun_cut", "coco17", 338),
        ("format-samples/mediapipe/pose_dataset.csv", "mediapipe33", 339),
        ("hockey/Tripping/_2017-11-16-pit-ott-home556.json", "openpose25", 64),
    ],
)
def test_files_as_pose_tools_wrote_them(real, manifest, load, path, layout, frames):
    data = load("manifest", manifest([{"path": real / path, "label": "x"}]))
    assert (data.layout.name, data.layout.dimensions, data.frames.item()) == (layout, 2, frames)


def test_an_st_gcn_sample_with_labels_alone(real, load):
    data = load("stgcn", real / "format-samples/stgcn-npy-pkl", layout="sbu15")
    assert (len(data), len(data.classes), data.people) == (55, 8, 2)


def test_ntu_protocols_have_the_published_sizes(real):
    names = (real / "ntu-names/skes_available_name.txt").read_text().split()
    counts = Counter(pair for name in names for pair in ntu_names.describe(name).splits.items())
    assert {name: (counts[name, "train"], counts[name, "test"]) for name, _ in counts} == {
        "xsub": (63_026, 50_919),
        "xset": (54_468, 59_477),
        "ntu60-xsub": (40_091, 16_487),
        "xview": (37_646, 18_932),
        "mutual11-xsub": (7_319, 3_028),
        "mutual11-xview": (6_889, 3_458),
        "mutual26-xsub": (13_072, 11_660),
        "mutual26-xset": (11_864, 12_868),
    }
