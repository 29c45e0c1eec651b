import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.data.skeletons import COCO17, NTU25, OPENPOSE25
from treesearch.errors import UserError


def together(*people):
    return np.stack(people, axis=1)


def shuffled(bodies):
    """List whoever is there in a new order in each frame, from slot 0, as OpenPose does."""
    rng = np.random.default_rng(0)
    listed = np.full_like(bodies, np.nan)
    for frame, poses in enumerate(bodies):
        there = rng.permutation(poses[~np.isnan(poses).all(axis=(1, 2))])
        listed[frame, : len(there)] = there
    return listed


def chair(frames=40):
    rng = np.random.default_rng(9)
    shape = rng.uniform([1.5, -0.9, 3], [2.4, -0.4, 3.3], (25, 3))
    return (shape + rng.normal(0, 0.02, (frames, 25, 3))).astype(np.float32)


@pytest.mark.parametrize("gone", [0, np.nan, np.inf, [1, np.nan, 1], 1e30])
def test_a_missing_joint_is_nan_on_every_axis(person, gone):
    raw = person(0)
    expected = raw.copy()
    raw[3:9, [1, 7]], expected[3:9, [1, 7]] = gone, np.nan
    assert_array_equal(clean_clip(raw, NTU25)[:, 0], expected)


def test_the_root_of_a_centred_skeleton_is_not_missing(person):
    raw = person(0)
    raw[:, 0] = raw[:, 1:].mean(axis=1)
    raw -= raw[:, :1]
    assert_array_equal(clean_clip(raw, NTU25)[:, 0], raw)


def test_zero_confidence_hides_a_joint_and_float16_pixels_do_not_overflow(person):
    pixels = np.abs(together(person(0, x=1), person(1, x=2, motion=0.03))) * 800
    pixels[..., 2] = 0.9
    pixels[5, 0, 3, 2] = 0
    raw = pixels.astype(np.float16)
    expected = raw.astype(np.float32)
    expected[5, 0, 3] = np.nan
    assert_array_equal(clean_clip(shuffled(raw), OPENPOSE25), expected, strict=True)


def test_empty_frames_are_cut_from_the_ends_and_kept_in_the_middle(person):
    raw = person(0)
    raw[[0, 1, 10, 39]] = 0
    expected = raw[2:39].copy()
    expected[8] = np.nan
    assert_array_equal(clean_clip(raw, NTU25)[:, 0], expected)


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (np.zeros((9, 2, 25, 3)), "Nobody"),
        (np.zeros((0, 25, 3)), "Nobody"),
        (np.ones((9, 0, 25, 3)), "Nobody"),
        (np.ones((9, 75)), r"shape \(9, 75\)"),
        (np.ones((9, 17, 3)), "17 joints.*ntu25"),
        (np.full((9, 25, 3), "a"), "Give numbers"),
        (np.broadcast_to(1.0, (1_000_001, 25, 3)), "limit of 1,000,000"),
    ],
)
def test_an_unusable_clip_is_refused_with_the_reason(raw, reason):
    with pytest.raises(UserError, match=reason):
        clean_clip(raw, NTU25)


def test_the_person_who_moves_comes_first(person):
    actor, listener = person(0), person(1, x=1, motion=0.01)
    assert_array_equal(clean_clip(together(listener, actor), NTU25), together(actor, listener))


@pytest.mark.parametrize("frames", [1, 2, 40, 100_000])
def test_people_listed_in_any_order_are_followed(person, frames):
    pair = together(person(0, frames), person(1, frames, x=0.5, motion=0.04))
    swap = np.random.default_rng(0).random(frames) < 0.5
    swap[0] = False
    cleaned = clean_clip(np.where(swap[:, None, None, None], pair[:, ::-1], pair), NTU25)
    assert_array_equal(
        cleaned if frames > 2 else np.sort(cleaned, 1), pair if frames > 2 else np.sort(pair, 1)
    )


def test_a_child_who_comes_and_goes_is_never_mixed_with_the_adult(person):
    adult, child = person(0, 120, motion=0.05), person(1, 120, x=1, height=1.0)
    child[70:, :, 0] -= 2
    child[:15] = child[45:70] = child[100:] = adult[80:85] = np.nan
    pair = together(adult, child)
    assert_array_equal(clean_clip(shuffled(pair), NTU25), pair)


@pytest.mark.parametrize("people", [1, 2])
def test_furniture_is_dropped(person, people):
    real = [person(0), person(1, x=0.8, motion=0.005)][:people]
    assert_array_equal(clean_clip(shuffled(together(chair(), *real)), NTU25), together(*real))


def test_somebody_lying_down_is_not_furniture(person):
    lying = person(1, motion=0.02)
    for left, right in NTU25.mirror:
        lying[:, right, 1] = lying[:, left, 1]
    pair = together(person(0, x=2), lying[..., [1, 0, 2]])
    assert_array_equal(clean_clip(pair, NTU25), pair)


def test_of_a_crowd_the_two_who_stay_are_kept(person):
    first, second = person(0, 90), person(1, 90, x=1, motion=0.03)
    passers = [person(seed, 90, x=-seed, motion=0.2) for seed in (2, 3, 4)]
    for number, passer in enumerate(passers):
        passer[: 10 * number] = passer[10 * number + 20 :] = np.nan
    crowd = shuffled(together(*passers, second, first))
    assert_array_equal(clean_clip(crowd, NTU25), together(first, second))


def test_a_flicker_and_a_repeated_body_are_not_a_second_person(person):
    actor, flicker = person(0), person(1, x=1)
    flicker[3:] = 0
    for other in flicker, actor:
        assert_array_equal(clean_clip(together(other, actor), NTU25), together(actor))


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    seed=st.integers(0, 10**6),
    frames=st.integers(1, 50),
    slots=st.integers(1, 4),
    absent=st.sampled_from([0, 0.1, 0.6]),
    hidden=st.sampled_from([0, 0.05, 0.9]),
    motion=st.sampled_from([0, 0.01, 0.3, 3]),
    layout=st.sampled_from([NTU25, COCO17]),
)
def test_cleaning_twice_changes_nothing(seed, frames, slots, absent, hidden, motion, layout):
    rng = np.random.default_rng(seed)
    poses = rng.normal(size=(slots, len(layout.joints), 3)) * rng.uniform(0.2, 2, (slots, 1, 3))
    raw = poses + motion * rng.normal(size=(frames, *poses.shape))
    raw[rng.random(raw.shape[:3]) < hidden] = 0
    raw[rng.random(raw.shape[:2]) < absent] = np.nan
    raw[0, 0, 5] = 1
    before = (raw := shuffled(raw)).copy()
    once = clean_clip(raw, layout)
    assert_array_equal(raw, before)
    assert once.shape[1] <= 2
    assert_array_equal(clean_clip(once, layout), once, strict=True)


def test_cleaning_needs_only_numpy():
    code = (
        "import sys, numpy; before = set(sys.modules); import treesearch.data.cleaning.raw_clips;"
        "print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - {"numpy"} == {"treesearch", "search_spaces"}
