import numpy as np
import pytest

from treesearch.data import copies
from treesearch.data.skeletons import NTU25


def groups(*clips, label=""):
    with copies.CopyFinder(NTU25) as finder:
        for clip in clips:
            finder.add((clip if clip.ndim == 4 else clip[:, None]).astype("f4"), label)
        return finder.groups()


def mirrored(clip):
    left, right = np.array(NTU25.mirror).T
    clip = clip * [-1, 1, 1]
    clip[..., [*left, *right], :] = clip[..., [*right, *left], :]
    return clip


def jittered(clip, seed=0):
    return clip + np.random.default_rng(seed).normal(0, 0.01, clip.shape)


def retake(clip, seed):
    """The same motion again, 1 cm apart in each joint."""
    random = np.random.default_rng(seed)
    slow = np.sin(np.arange(len(clip))[:, None, None] / 9 + random.uniform(0, 6, clip.shape[1:]))
    return clip + 0.01 * slow + random.normal(0, 0.002, clip.shape)


@pytest.mark.parametrize(
    "change",
    [
        lambda clip: clip * 1000 + 5,
        lambda clip: clip * [0.56, 1, 1],
        lambda clip: (clip * 30).round(),
        lambda clip: clip[..., ::-1],
        lambda clip: clip[17:] - clip[17:].mean(axis=(0, 1)),
        lambda clip: clip[:23] - clip[:23, :1],
        mirrored,
        jittered,
        lambda clip: jittered(mirrored(clip[9:]) * 2),
    ],
)
def test_a_changed_copy_is_found_and_repeated_takes_are_not(person, change):
    takes = [retake(person(seed % 5, 50), seed) for seed in range(20)]
    assert groups(*takes, change(takes[3])) == [[3, 20]]


def test_a_changed_copy_of_two_people_with_gaps_is_found(person):
    pair = np.stack([person(0), person(1, x=1)], axis=1)
    pair[5:9, 0, 3] = pair[30:, 1] = np.nan
    assert groups(pair, person(2), jittered(mirrored(pair[:, ::-1]))) == [[0, 2]]


def test_a_class_that_is_one_simulated_motion_plus_noise_is_not_one_recording(person):
    assert groups(*(jittered(person(0), seed) for seed in range(8)), label="wave") == []


@pytest.mark.parametrize("entries_in_memory", [7, 1_000_000])
def test_overlaps_chain_into_one_group(person, monkeypatch, entries_in_memory):
    monkeypatch.setattr(copies, "_ENTRIES_IN_MEMORY", entries_in_memory)
    walk = person(0, 100)
    clips = walk[:40], person(1), walk[32:70], person(2), walk[60:], person(1)
    assert groups(*clips) == [[0, 2, 4], [1, 5]]


def test_takes_that_only_touch_are_not_copies(person):
    session = person(0, 80)
    assert groups(session[:43], session[36:]) == []


def test_a_shared_resting_pose_is_not_a_copy(person):
    rest = person(0, 1).repeat(30, axis=0)
    assert groups(*(np.concatenate([rest, person(seed)]) for seed in (1, 2))) == []


def test_short_clips_and_swapped_people_are_found(person):
    pair = np.stack([person(0), person(1)], axis=1)
    assert groups(person(2, 1), pair, person(2, 1), pair[:, ::-1], person(3, 1)) == [
        [0, 2],
        [1, 3],
    ]


@pytest.mark.parametrize(
    ("change", "expected"), [(lambda clip: clip * 2, [[0, 2]]), (jittered, [[0, 2], [3, 4]])]
)
def test_later_clips_are_compared_with_each_other_only_if_that_may_matter(
    person, change, expected
):
    clips = [change(person(0)), person(1), person(0), person(2), person(2) * 3]
    with copies.CopyFinder(NTU25) as finder:
        for clip in clips:
            finder.add(clip[:, None].astype("f4"))
        assert finder.groups(first=2) == expected
