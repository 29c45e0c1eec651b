"""Dividing clips so that groups stay whole and classes stay in proportion."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from treesearch.data.copies import components

_SHARE = 0.2
_LARGEST_SHARE = 0.5


def joined_groups(copies: list[list[int]], count: int, *keys: Sequence[str]) -> np.ndarray:
    """A group number for each clip. Copies share one, as do clips with the same known key."""
    links = [(group[0], clip) for group in copies for clip in group[1:]]
    for values in keys:
        first: dict[str, int] = {}
        links += [(first.setdefault(key, clip), clip) for clip, key in enumerate(values) if key]
    return components(count, np.array(links, np.int64).reshape(-1, 2))


def hold_out(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Mark about a fifth of the clips, leaving some of every class. None, if that cannot be."""
    counts, group_of = _class_counts(labels, groups)
    totals, sizes = counts.sum(axis=0), counts.sum(axis=1)
    held = np.zeros_like(totals)
    chosen = np.zeros(len(sizes), bool)

    def take(group: int, only_if_closer: bool) -> bool:
        classes, clips = _row(counts, group)
        after = held[classes] + clips
        if chosen[group] or (after >= totals[classes]).any():
            return False
        if only_if_closer and clips @ (after - clips / 2 - _SHARE * totals[classes]) >= 0:
            return False
        held[classes], chosen[group] = after, True
        return True

    # First a group for each class, rare classes first, then whatever brings the share closer.
    by_class = counts.tocsc()
    excess = np.maximum(sizes - 1.5 * _SHARE * len(labels), 0)
    for label in np.argsort(totals, kind="stable").tolist():
        if held[label]:
            continue
        candidates = by_class.indices[by_class.indptr[label] : by_class.indptr[label + 1]]
        gains = (counts[candidates] > 0) @ (held == 0).astype(int)
        for group in candidates[np.lexsort((candidates, -gains, excess[candidates]))].tolist():
            fits = not held.any() or held.sum() + sizes[group] <= _LARGEST_SHARE * len(labels)
            if fits and take(group, only_if_closer=False):
                break
    for group in range(len(sizes)):
        take(group, only_if_closer=True)
    return chosen[group_of]


def deal(labels: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """A fold number for each clip. Each group goes to the fold that most lacks its classes."""
    counts, group_of = _class_counts(labels, groups)
    totals, sizes = counts.sum(axis=0), counts.sum(axis=1)
    dealt, fold_sizes = np.zeros((folds, len(totals))), np.zeros(folds)
    fold_of = np.zeros(len(sizes), np.int64)
    for group in np.argsort(-sizes, kind="stable").tolist():
        classes, clips = _row(counts, group)
        crowding = dealt[:, classes] @ (clips / totals[classes])
        fold_of[group] = fold = np.lexsort((fold_sizes, crowding.round(9)))[0]
        dealt[fold, classes] += clips
        fold_sizes[fold] += sizes[group]
    return fold_of[group_of]


def _class_counts(labels: np.ndarray, groups: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """(groups, classes) clip counts, with the groups in a fixed shuffle, and each clip's row."""
    names, rows = np.unique(groups, return_inverse=True)
    # NumPy keeps a bit generator's raw stream the same from version to version.
    rows = np.random.PCG64(0).random_raw(len(names)).argsort()[rows]
    columns = np.unique(labels, return_inverse=True)[1]
    return csr_array((np.ones(len(labels), np.int64), (rows, columns))), rows


def _row(counts: csr_array, group: int) -> tuple[np.ndarray, np.ndarray]:
    cells = slice(counts.indptr[group], counts.indptr[group + 1])
    return counts.indices[cells], counts.data[cells]
