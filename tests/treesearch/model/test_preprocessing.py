from dataclasses import replace

import numpy as np
import pytest

from treesearch.data.layout import Layout
from treesearch.model.preprocessing import prepare

LAYOUT = Layout(name="arm", joints=("a", "b", "c"), bones=((0, 1), (1, 2)), mirror=(), center=0)
POSE = np.array([[0, 0, 0], [0, 1, 0], [1, 1, 0]], np.float32)
WALK = (POSE + np.linspace(0, 2, 9)[:, None, None] * [0, 0, 1])[:, None].astype(np.float32)


def prepared(clip, layout=LAYOUT, people=1):
    return prepare([clip], 1, layout, people, frames=5)[0]


def test_the_first_centre_is_the_origin_and_the_mean_bone_a_quarter():
    np.testing.assert_allclose(prepared(WALK), WALK[::2] / 4, atol=1e-3)


def test_position_and_unit_do_not_matter():
    np.testing.assert_allclose(prepared(1000 * WALK + [300, -20, 4000]), prepared(WALK), atol=1e-3)


def test_z_up_is_turned_to_y_up():
    z_up = WALK[..., [0, 2, 1]] * [1, -1, 1]
    np.testing.assert_allclose(prepared(z_up, replace(LAYOUT, up="z")), prepared(WALK), atol=1e-3)


def test_confidence_is_no_coordinate():
    flat = replace(LAYOUT, axes=("x", "y", "confidence"))
    assert prepared(WALK, flat).shape == (5, 1, 3, 2)
    np.testing.assert_array_equal(prepared(WALK, flat), prepared(WALK * [1, 1, 0.1], flat))


def test_gaps_are_bridged_and_ends_held():
    clip = WALK.copy()
    clip[3:6, 0, 1] = clip[-2:, 0, 2] = np.nan
    expected = WALK[::2] / 4
    expected[-1, 0, 2] = expected[-2, 0, 2]
    np.testing.assert_allclose(prepared(clip), expected, atol=1e-3)


def test_an_unseen_joint_lies_in_the_body_and_an_absent_person_at_zero():
    clip = WALK.copy()
    clip[:, 0, 2] = np.nan
    first, second = prepared(clip, people=2).swapaxes(0, 1)
    np.testing.assert_allclose(first[:, 2], first[:, :2].mean(axis=1), atol=1e-3)
    assert not second.any()


@pytest.mark.parametrize("frames", [1, 100_000])
def test_any_length(frames):
    clip = np.broadcast_to(POSE, (frames, 1, 3, 3))
    np.testing.assert_allclose(prepared(clip), np.broadcast_to(POSE / 4, (5, 1, 3, 3)))


def test_a_clip_is_prepared_the_same_in_any_company():
    others = [WALK * (number + 2) for number in range(200)]
    np.testing.assert_array_equal(prepare([*others, WALK], 201, LAYOUT, 1, 5)[-1], prepared(WALK))
