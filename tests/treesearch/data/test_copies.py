import io

import numpy as np
import pytest

from treesearch.data import copies


def groups(*clips):
    finder = copies.CopyFinder(io.BytesIO())
    for clip in clips:
        finder.add(clip if clip.ndim == 4 else clip[:, None])
    return finder.groups()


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
