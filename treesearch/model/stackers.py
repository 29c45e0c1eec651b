"""Classifiers of a vector of node scores, as plain arrays: loading one runs no code."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

StackerKind = Literal["logistic", "svm", "forest", "attention"]

# A forest gives most classes no vote at all, which is no proof against them.
_LEAST_SHARE = 0.005


@dataclass(frozen=True, slots=True)
class Stacker:
    kind: StackerKind
    arrays: Mapping[str, np.ndarray]
    """Every kind has a `temperature`."""

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(rows, classes) logits."""
        arrays = self.arrays
        if self.kind == "forest":
            logits = np.log(_forest_shares(scores.astype(np.float32), arrays) + _LEAST_SHARE)
        elif self.kind == "attention":
            tensors = {name: torch.tensor(array) for name, array in arrays.items()}
            logits = attend(torch.tensor(scores, dtype=torch.float64), tensors).numpy()
        else:
            logits = scores @ arrays["weight"] + arrays["bias"]
        return logits / arrays["temperature"]


def attend(scores: Tensor, arrays: Mapping[str, Tensor]) -> Tensor:
    """A linear classifier, in which each row weighs the nodes by how decided they are.

    `nodes` is (scores, nodes): 1 where a score is that node's. With `focus` and `lean` at zero,
    every node has the weight 1.
    """
    nodes = arrays["nodes"]
    decided = torch.tanh(scores.abs() @ nodes / nodes.sum(dim=0))
    weights = nodes.shape[1] * torch.softmax(decided * arrays["focus"] + arrays["lean"], dim=1)
    return (scores * (weights @ nodes.T)) @ arrays["weight"] + arrays["bias"]


def _forest_shares(scores: np.ndarray, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """All trees' nodes are in one list, and a leaf is both of its own children."""
    rows = np.arange(len(scores))[:, None]
    at = np.tile(arrays["roots"], (len(scores), 1))
    for _ in range(int(arrays["depth"])):
        right = scores[rows, arrays["feature"][at]] > arrays["threshold"][at]
        at = arrays["children"][at, right.astype(np.intp)]
    return sum(arrays["shares"][leaves].astype(np.float64) for leaves in at.T) / at.shape[1]
