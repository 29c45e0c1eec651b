"""The readers of SBU, UTD-MHAD and NW-UCLA, on files of their form."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from treesearch.data.protocols import split
from treesearch.data.readers import read_for_prediction
from treesearch.data.skeletons import KINECT20
from treesearch.errors import UserError


def test_sbu_has_five_folds_of_pairs_and_one_scale(tmp_path, person, load):
    pairs = ["s01s02", "s02s03", "s01s03", "s02s01", "s04s02"]
    for seed, pair in enumerate(pairs):
        people = [person(seed, joints=15), person(9, x=1, motion=0.01, joints=15)]
        expected = np.stack(people, axis=1) * 500
        stored = (expected - [1280, 960, 0]) / [-2560, -1920, 1280]
        (folder := tmp_path / pair / "03/001").mkdir(parents=True)
        rows = np.column_stack([np.arange(40), stored.reshape(40, 90)])
        np.savetxt(folder / "skeleton_pos.txt", rows, delimiter=",")
    data = load("sbu", tmp_path)
    assert (data.classes, data.subject_count) == (("kicking",), 4)
    assert_allclose(data.keypoints("s04s02/03/001/skeleton_pos"), expected, atol=1e-3)
    protocol = split(data)
    assert [data.subjects[fold.test.item()] for fold in protocol.folds] == pairs
    assert "pairs, not people" in protocol.note
    assert_array_equal(split(data, "fold2").folds[0].train, protocol.folds[1].train)


def test_utd_mhad_tests_even_subjects(tmp_path, person, load):
    for subject in 1, 2, 3:
        joints = person(subject, joints=20).transpose(1, 2, 0)
        savemat(tmp_path / f"a27_s{subject}_t1_skeleton.mat", {"d_skel": joints})
    (tmp_path / "a1_s1_t1_skeleton.mat").write_text("not MATLAB")
    data = load("utd-mhad", tmp_path)
    assert data.classes == ("squat",)
    assert [entry["clip"] for entry in data.skipped] == ["a1_s1_t1_skeleton"]
    assert_array_equal(data.keypoints("a27_s2_t1_skeleton")[:, 0], person(2, joints=20))
    assert split(data).folds[0].test.tolist() == [1]
    with pytest.raises(UserError, match=r"utd20.*kinect20"):
        read_for_prediction("utd-mhad", tmp_path, KINECT20)


def test_nw_ucla_tests_the_third_view(tmp_path, person, load):
    for view in 1, 2, 3:
        content = {"skeletons": person(view, joints=20).tolist(), "label": 10}
        (tmp_path / f"a12_s0{view}_e00_v0{view}.json").write_text(json.dumps(content))
    data = load("nw-ucla", tmp_path)
    assert data.classes == ("carry",)
    assert split(data).folds[0].test.tolist() == [2]
    [clip] = read_for_prediction("nw-ucla", tmp_path / "a12_s01_e00_v01.json", KINECT20)
    assert_array_equal(clip.keypoints, data.keypoints(clip.id))
