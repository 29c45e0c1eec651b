"""Classifiers of a vector of node scores, as plain arrays: loading one runs no code.

A kind of stacker has its entry in `STACKERS` here, and its fit in `search.stacking.FITS`. The fits
live apart because they need scikit-learn, which a registered model does not.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from treesearch.errors import UserError

StackerKind = Literal["logistic", "svm", "forest", "attention"]
Arrays = Mapping[str, np.ndarray]

# A forest gives most classes no vote at all, which is no proof against them.
_LEAST_SHARE = 0.005


@dataclass(frozen=True, slots=True)
class Stacker:
    kind: StackerKind
    arrays: Arrays
    """Every kind has a `temperature`."""

    def __post_init__(self) -> None:
        check_kind(self.kind)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(rows, classes) logits."""
        return STACKERS[self.kind](scores, self.arrays) / self.arrays["temperature"]


def check_kind(kind: str) -> None:
    if kind not in STACKERS:
        raise UserError(
            f"The fusion method {kind!r} is not one of {', '.join(STACKERS)}. If it is from a "
            "saved model, upgrade treesearch."
        )


def attend(scores: Tensor, arrays: Mapping[str, Tensor]) -> Tensor:
    """A linear classifier, in which each row weighs the nodes by how decided they are.

    `nodes` is (scores, nodes): 1 where a score is that node's. With `focus` and `lean` at zero,
    every node has the weight 1.
    """
    nodes = arrays["nodes"]
    decided = torch.tanh(scores.abs() @ nodes / nodes.sum(dim=0))
    weights = nodes.shape[1] * torch.softmax(decided * arrays["focus"] + arrays["lean"], dim=1)
    return (scores * (weights @ nodes.T)) @ arrays["weight"] + arrays["bias"]


def _attention(scores: np.ndarray, arrays: Arrays) -> np.ndarray:
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return attend(torch.tensor(scores, dtype=torch.float64), tensors).numpy()


def _linear(scores: np.ndarray, arrays: Arrays) -> np.ndarray:
    return scores @ arrays["weight"] + arrays["bias"]


def _forest(scores: np.ndarray, arrays: Arrays) -> np.ndarray:
    """All trees' nodes are in one list, and a leaf is both of its own children."""
    scores, rows = scores.astype(np.float32), np.arange(len(scores))[:, None]
    at = np.tile(arrays["roots"], (len(scores), 1))
    for _ in range(int(arrays["depth"])):
        right = scores[rows, arrays["feature"][at]] > arrays["threshold"][at]
        at = arrays["children"][at, right.astype(np.intp)]
    shares = sum(arrays["shares"][leaves].astype(np.float64) for leaves in at.T) / at.shape[1]
    return np.log(shares + _LEAST_SHARE)


STACKERS: dict[str, Callable[[np.ndarray, Arrays], np.ndarray]] = {
    "logistic": _linear,
    "svm": _linear,
    "forest": _forest,
    "attention": _attention,
}
