"""Finding clips that are, or overlap, the same recording."""

from functools import lru_cache
from typing import IO

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SHARED_FRAMES = 8
"""Clips that share this many different frames in a row are copies.

Takes cut from one session of UTD-MHAD share up to 6 at their ends. The copied walks in the
Kinect gait set of Al-Jubouri et al. share 11 or more.
"""
_ENTRY = np.dtype([("run", "<u8"), ("clip", "<u4")])
_ENTRIES_IN_MEMORY = 400_000


class CopyFinder:
    """Takes clips one by one, and keeps a hash of every run of frames in a scratch file."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._clips = 0

    def add(self, keypoints: np.ndarray) -> None:
        runs = _run_hashes(keypoints)
        entries = np.empty(len(runs), _ENTRY)
        entries["run"], entries["clip"] = runs, self._clips
        self._scratch.write(entries.tobytes())
        self._clips += 1

    def groups(self) -> list[list[int]]:
        """The groups of two or more clips, by the order in which the clips were added."""
        parts = self._scratch.tell() // (_ENTRIES_IN_MEMORY * _ENTRY.itemsize) + 1
        component = np.arange(self._clips)
        for part in range(parts):
            component = components(self._clips, component[self._links(part, parts)])[component]
        groups: dict[int, list[int]] = {}
        for clip in np.flatnonzero(np.bincount(component)[component] > 1).tolist():
            groups.setdefault(component[clip], []).append(clip)
        return list(groups.values())

    def _links(self, part: int, parts: int) -> np.ndarray:
        """Pairs of clips that share one of the runs in this part of all hashes."""
        self._scratch.seek(0)
        chosen = [np.empty(0, _ENTRY)]
        while block := self._scratch.read(_ENTRIES_IN_MEMORY * _ENTRY.itemsize):
            entries = np.frombuffer(block, _ENTRY)
            chosen.append(entries[(entries["run"] >> 32) % parts == part])
        entries = np.concatenate(chosen)
        order = entries["run"].argsort()
        runs, clips = entries["run"][order], entries["clip"][order]
        shared = (runs[1:] == runs[:-1]) & (clips[1:] != clips[:-1])
        return np.stack([clips[:-1][shared], clips[1:][shared]], axis=1)


def components(count: int, links: np.ndarray) -> np.ndarray:
    """Number `count` items so that those joined by the (pairs, 2) `links` share a number."""
    graph = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _run_hashes(keypoints: np.ndarray) -> np.ndarray:
    """One hash for each run of frames, or one for all of a clip that is shorter than a run."""
    values = keypoints.reshape(*keypoints.shape[:2], -1)
    # Adding zero turns -0.0 into 0.0. A body that is absent hashes to 0.
    bits = np.where(np.isnan(values), 0, values + 0).view(np.uint32)
    bodies = bits @ _multipliers(bits.shape[2])
    # Summed, so that the order of the people does not matter.
    frames = (bodies ^ (bodies >> 29)).sum(axis=1)
    frames = frames[frames != 0]
    # A held pose counts once, or every clip that rests in a default pose would be a copy.
    frames = frames[np.sort(np.unique(frames, return_index=True)[1])]
    if not len(frames):
        return frames
    return np.correlate(frames, _multipliers(min(len(frames), SHARED_FRAMES)))


@lru_cache(maxsize=32)
def _multipliers(count: int) -> np.ndarray:
    return np.random.PCG64(count).random_raw(count) | np.uint64(1)
