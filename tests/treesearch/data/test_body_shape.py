import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.data.layouts import load_layout
from treesearch.data.readers import read_for_prediction
from treesearch.data.skeletons import COCO17, H36M17, OPENPOSE25, OPENPOSE25B
from treesearch.errors import UserError


def test_another_order_of_as_many_joints_is_named(body, read):
    with pytest.raises(UserError, match=r"--layout h36m17\."):
        read(body(H36M17), layout="coco17:xyz")
    with pytest.raises(UserError, match="--layout h36m17, which fits"):
        read(body(H36M17))
    with pytest.raises(UserError, match="order of coco17"):
        list(read_for_prediction("arrays", [body(COCO17)], H36M17))


@pytest.mark.parametrize("layout", [OPENPOSE25, OPENPOSE25B])
def test_a_file_that_only_counts_its_joints_gets_the_layout_that_fits(
    tmp_path, body, read, layout
):
    poses = body(layout) * [100, -100, 0] + [300, 300, 1]
    frames = [{"people": [{"pose_keypoints_2d": pose.ravel().tolist()}]} for pose in poses]
    (tmp_path / "a.json").write_text(json.dumps(frames))
    assert read("a.json")[0] == layout


def test_joints_in_no_known_order_are_refused(body, read):
    with pytest.raises(UserError, match="not in the order of h36m17"):
        read(body(H36M17)[:, np.random.default_rng(0).permutation(17)], layout="h36m17")


def test_up_is_taken_from_the_bodies_unless_it_is_given(body, read):
    z_up = body(H36M17)[..., [0, 2, 1]]
    assert read(z_up, layout="h36m17")[0].up == "z"
    assert read(z_up, layout="h36m17:y")[0].up == "y"


def as_fractions(clip, width, height):
    return (clip[..., :2] * [300, -300] + [500, 800]) / [width, height]


def slenderness(clip):
    return np.ptp(clip[..., 0]) / np.ptp(clip[..., 1])


@pytest.mark.parametrize("told", ["columns", "flag", "limbs"])
def test_fractions_of_a_video_get_their_proportions_back(body, manifest, load, told):
    cells = {"Width": 1920, "Height": 1080} if told == "columns" else {}
    rows = [{"path": as_fractions(body(COCO17), 1920, 1080), "label": "x", **cells}]
    size = "1920x1080" if told == "flag" else None
    data = load("manifest", manifest(rows), layout="coco17", size=size)
    portrait = as_fractions(body(COCO17), 1080, 1920)
    [predicted] = read_for_prediction("arrays", [portrait], data.layout)
    for clip in data.keypoints("c0"), predicted.keypoints, clean_clip(portrait, data.layout):
        assert_allclose(slenderness(clip), slenderness(body(COCO17)), rtol=1e-4)
    assert bool(data.notes) == (told == "limbs")


def test_a_released_model_is_given_fractions_as_it_was_trained(body):
    portrait = as_fractions(body(COCO17), 1080, 1920).astype("f4")
    [clip] = read_for_prediction("arrays", [portrait], replace(COCO17, axes=("x", "y")))
    assert_array_equal(clip.keypoints[:, 0], portrait)


def test_2s_agcn_s_clips_are_stood_up_and_played_once(tmp_path, person, load):
    pair = np.stack([person(0, 70), person(1, 70, x=1, motion=0.005)], axis=1)
    pair -= pair[:, :1, 1:2]
    pair[0, 0, 0] = 0, -0.3, 0
    lying = pair[..., [0, 2, 1]] * [1, -1, 1]
    looped = np.resize(lying, (300, 2, 25, 3)).astype("f4")
    np.save(tmp_path / "train_data_joint.npy", looped.transpose(3, 0, 2, 1)[None])
    (tmp_path / "train_label.pkl").write_bytes(pickle.dumps((["a"], [0])))
    assert_allclose(load("stgcn", tmp_path).keypoints("a")[:, :, 2:], pair[:, :, 2:], atol=1e-6)


@pytest.mark.parametrize("frames", [40, 3])
def test_a_wide_hand_that_is_still_or_seen_briefly_is_kept(person, frames):
    hands = np.stack([person(0, joints=21), person(1, x=1, motion=0, joints=21)], axis=1)
    hands = hands[..., [1, 0, 2]]
    hands[frames:, 1] = np.nan
    assert clean_clip(hands, load_layout("hand21:xyz")).shape[1] == 2
