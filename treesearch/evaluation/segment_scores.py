"""How well the segments found in recordings agree with those that were marked."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from treesearch.model.timeline import Segment

LEAST_OVERLAP = 0.25


def segment_scores(
    recordings: Iterable[tuple[Sequence[Segment], Sequence[Segment]]],
) -> dict[str, Any]:
    """From each recording's marked and found segments. A found segment is right if it has the
    label of a marked one and overlaps it enough, and each marked one counts once."""
    counts = [(len(marked), len(found), _matches(marked, found)) for marked, found in recordings]
    marked, found, right = np.reshape(counts, (-1, 3)).sum(axis=0).tolist()
    return {
        "f1": 2 * right / max(marked + found, 1),
        "precision": right / max(found, 1),
        "recall": right / max(marked, 1),
        "iou": LEAST_OVERLAP,
        "recordings": len(counts),
        "marked": marked,
        "found": found,
    }


def _matches(marked: Sequence[Segment], found: Sequence[Segment]) -> int:
    agree = np.reshape([_agree(a, b) for a in marked for b in found], (len(marked), len(found)))
    return int(agree[linear_sum_assignment(agree, maximize=True)].sum())


def _agree(one: Segment, other: Segment) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    spanned = max(one.end, other.end) - min(one.start, other.start)
    return one.label == other.label and shared >= LEAST_OVERLAP * spanned
