"""Classifiers of a vector of node scores, as plain arrays: loading one runs no code.

A kind of stacker has its entry in `STACKERS` here, and its fit in `search.stacking.FITS`. The fits
live apart because they need scikit-learn, which a registered model does not.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from treesearch.errors import UserError

StackerKind = Literal["logistic", "svm", "forest", "attention"]
Arrays = Mapping[str, np.ndarray]
Tensors = Mapping[str, Any]
"""A stacker's arrays as tensors, and its single numbers as numbers."""

LEAST_LOG_PROBABILITY = -12.0
"""Of the scores that attention reads."""
# A forest gives most classes no vote at all, which is no proof against them.
_LEAST_SHARE = 0.005
_TREES_AT_ONCE = 8


@dataclass(frozen=True)
class Stacker:
    kind: StackerKind
    arrays: Arrays
    """Every kind has a `temperature`."""

    def __post_init__(self) -> None:
        check_kind(self.kind)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(rows, classes) logits."""
        return self.logits(torch.from_numpy(np.array(scores, float))).numpy()

    def logits(self, scores: Tensor) -> Tensor:
        return STACKERS[self.kind](scores, self._tensors) / self._tensors["temperature"]

    @cached_property
    def _tensors(self) -> Tensors:
        return {name: torch.tensor(a) if a.ndim else a.item() for name, a in self.arrays.items()}


def check_kind(kind: str) -> None:
    if kind not in STACKERS:
        raise UserError(
            f"The fusion method {kind!r} is not one of {', '.join(STACKERS)}. If it is from a "
            "saved model, upgrade treesearch."
        )


def attend(scores: Tensor, arrays: Tensors) -> Tensor:
    """A linear classifier, in which each row weighs the nodes by how decided they are.

    `nodes` is (scores, nodes): 1 where a score is that node's. With `focus` and `lean` at zero,
    every node has the weight 1.
    """
    nodes = arrays["nodes"]
    decided = torch.tanh(scores.abs() @ nodes / nodes.sum(dim=0))
    weights = nodes.shape[1] * torch.softmax(decided * arrays["focus"] + arrays["lean"], dim=1)
    return (scores * (weights @ nodes.T)) @ arrays["weight"] + arrays["bias"]


def _linear(scores: Tensor, arrays: Tensors) -> Tensor:
    return scores @ arrays["weight"].double() + arrays["bias"]


def _forest(scores: Tensor, arrays: Tensors) -> Tensor:
    """All trees' nodes are in one list, and a leaf is both of its own children."""
    scores = scores.float().double()  # As scikit-learn rounds them.
    at = arrays["roots"].expand(len(scores), -1)
    for _ in range(arrays["depth"]):
        right = scores.gather(1, arrays["feature"][at]) > arrays["threshold"][at]
        at = arrays["children"][at, right.long()]
    parts = (arrays["shares"][some].double().sum(dim=1) for some in at.split(_TREES_AT_ONCE, 1))
    return (reduce(torch.add, parts) / at.shape[1] + _LEAST_SHARE).log()


STACKERS: dict[str, Callable[[Tensor, Tensors], Tensor]] = {
    "logistic": _linear,
    "svm": _linear,
    "forest": _forest,
    "attention": attend,
}
