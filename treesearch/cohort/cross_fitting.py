"""A study's nodes, with scores that come from models which never saw the participant.

A model is trained without each pair of folds. It serves two outer folds: as an inner model of
the one, it scores the other. That halves the work of a nested cross-validation and leaks nothing,
since no training reads anything of the folds that it leaves out. One more model is trained on all
the folds: it is the one that is saved, and it scores the external participants.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from trainables.ridge import Ridge
from treesearch.cohort.folds import EXTERNAL, Left
from treesearch.model.cohort_model import CohortNode

CrossScores = Mapping[Left, np.ndarray]
"""(windows, scores) by the folds that the model left out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CrossFittedNode:
    kind: Literal["outcome", "attribute", "carried"]
    voters: Sequence[CrossScores]
    """The node's score is the mean of its voters, or of those that a fold's design keeps."""
    saved: CohortNode
    """As trained on all the folds, with one network for each voter."""
    linear: Mapping[Left, np.ndarray] = field(default_factory=dict)
    ridges: Mapping[Left, Ridge] = field(default_factory=dict)
    """The kinematics node's weights, or the ridge node's models, for explaining them."""


def seen_from(scores: CrossScores, outer: int, folds: np.ndarray) -> np.ndarray:
    """Scores that owe nothing to the labels of a window's own fold, nor of the `outer` one.

    `folds` has each window's. With `EXTERNAL` as the outer fold, they are those that the saved
    model's fusion learns from, and the saved nodes' own for the external windows.
    """
    seen = np.zeros_like(next(iter(scores.values())))
    for fold in np.unique(folds).tolist():
        unseen = {fold, outer} - {EXTERNAL}
        usable = [
            own[folds == fold]
            for left, own in scores.items()
            if (not left if fold == EXTERNAL else unseen <= set(left))
        ]
        if usable:
            seen[folds == fold] = np.mean(usable, axis=0)
    return seen
