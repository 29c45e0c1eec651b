"""Finding clips that are, or overlap, the same recording."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from treesearch.data.layout import Layout
from treesearch.data.near_copies import NearCopyFinder

SHARED_FRAMES = 8
"""Clips that share this many different frames in a row are copies.

Takes cut from one session of UTD-MHAD share up to 6 at their ends. The copied walks in the
Kinect gait set of Al-Jubouri et al. share 11 or more.
"""
_FEWEST_SIMULATED = 4
_ENTRY = np.dtype([("run", "<u8"), ("clip", "<u4")])
_ENTRIES_IN_MEMORY = 400_000


def find_copies(clips: Iterable[np.ndarray], layout: Layout) -> list[list[int]]:
    """The groups of two or more clips that are, or overlap, one recording."""
    with CopyFinder(layout) as finder:
        for clip in clips:
            finder.add(clip)
        return finder.groups()


class CopyFinder:
    """Takes clips one by one, in level memory. Use it in a `with` block."""

    def __init__(self, layout: Layout, scratch_folder: Path | None = None) -> None:
        self._files = [TemporaryFile(dir=scratch_folder) for _ in range(2)]  # noqa: SIM115
        self._exact = _SharedRuns(self._files[0])
        self._near = NearCopyFinder(self._files[1], layout)
        self._labels: list[str] = []

    def __enter__(self) -> CopyFinder:
        return self

    def __exit__(self, *error: object) -> None:
        for file in self._files:
            file.close()

    def add(self, keypoints: np.ndarray, label: str = "") -> None:
        self._exact.add(keypoints)
        self._near.add(keypoints)
        self._labels.append(label)

    def groups(self, first: float = math.inf) -> list[list[int]]:
        """The groups of two or more clips, by the order in which the clips were added.

        With `first`, the clips after so many may be left uncompared with each other.
        """
        component = self._exact.components()
        found = list(self._near.links(first))
        if first < len(self._labels) and not all(same for *_, same in found):
            found = list(self._near.links())  # Whether such a link counts depends on its class.
        links = np.array(found, np.int64).reshape(-1, 3)
        certain = links[:, 2] == 1
        component = _joined(component, links[certain, :2])
        likely = links[~certain, :2]
        alike = _fills_a_class(_joined(component, likely), self._labels)
        firsts = likely[:, 0]
        unsettled = likely[~alike[firsts]]
        component = _joined(component, unsettled)
        groups: dict[int, list[int]] = {}
        for clip in np.flatnonzero(np.bincount(component)[component] > 1).tolist():
            groups.setdefault(component[clip], []).append(clip)
        return list(groups.values())


class _SharedRuns:
    """Keeps a hash of every run of frames in a scratch file."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._clips = 0

    def add(self, keypoints: np.ndarray) -> None:
        runs = _run_hashes(keypoints)
        entries = np.empty(len(runs), _ENTRY)
        entries["run"], entries["clip"] = runs, self._clips
        self._scratch.write(entries.tobytes())
        self._clips += 1

    def components(self) -> np.ndarray:
        parts = self._scratch.tell() // (_ENTRIES_IN_MEMORY * _ENTRY.itemsize) + 1
        component = np.arange(self._clips)
        for part in range(parts):
            component = _joined(component, self._links(part, parts))
        return component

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


def _joined(component: np.ndarray, links: np.ndarray) -> np.ndarray:
    return components(len(component), component[links])[component]


def _fills_a_class(component: np.ndarray, labels: list[str]) -> np.ndarray:
    """Mark the groups that hold most of a class.

    Simulated clips are often one motion for each class plus noise. They look like jittered copies,
    but their likeness is the class itself.
    """
    totals, shares = Counter(labels), Counter(zip(component.tolist(), labels, strict=True))
    filling = [
        group
        for (group, label), count in shares.items()
        if label and count >= _FEWEST_SIMULATED and 2 * count > totals[label]
    ]
    return np.isin(component, filling)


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
