"""Heads for any set of classes, fitted in closed form on one encoder's cached features."""

import numpy as np
from scipy import linalg

from search_spaces.tree import Classes
from trainables.trained import Trained
from treesearch.model.fusion import Head

_MOST_DIMENSIONS = 128
_SHRINKAGE = 0.3
_UNSEEN_LOGIT = -30.0


class HeadFitter:
    """Linear discriminants. A head pools the spread of its own classes alone, so a node of a few
    similar classes attends to what tells just those apart."""

    def __init__(self, encoder: Trained) -> None:
        features, labels = encoder.sample_features.astype(np.float64), encoder.sample_labels
        self._origin = features.mean(axis=0)
        centered = features - self._origin
        self._axes = np.linalg.eigh(centered.T @ centered)[1][:, -_MOST_DIMENSIONS:]
        reduced = centered @ self._axes
        members = [reduced[labels == label] for label in range(len(encoder.groups))]
        self._counts = np.array([len(rows) for rows in members])
        self._means = np.stack([rows.sum(axis=0) / max(len(rows), 1) for rows in members])
        residuals = [rows - mean for rows, mean in zip(members, self._means, strict=True)]
        self._scatters = np.stack([rows.T @ rows for rows in residuals]).astype(np.float32)
        # Shrinking towards the spread of all classes keeps a head of few clips well defined.
        spread = np.trace(self._scatters.sum(axis=0)) / reduced.size
        self._floor = (
            _SHRINKAGE * max(spread, 1e-3 * reduced.var(), 1e-9) * np.eye(reduced.shape[1])
        )
        directions, offsets = self._discriminants(list(range(len(members))))
        own = Head(encoder.weights["network.head.weight"].T, encoder.weights["network.head.bias"])
        # On the encoder's own scale, heads and networks can be averaged and calibrated together.
        self._scale = _margin(own(features)) / max(_margin(reduced @ directions + offsets), 1e-9)

    def fit(self, classes: Classes) -> Head:
        directions, offsets = self._discriminants(list(classes))
        seen = self._counts[list(classes)] > 0
        # In half precision, the heads of 120 classes take no more room than one small network.
        weight = (self._scale * self._axes @ directions * seen).astype(np.float16)
        bias = np.where(seen, self._scale * offsets - self._origin @ weight, _UNSEEN_LOGIT)
        return Head(weight, bias.astype(np.float32))

    def _discriminants(self, classes: list[int]) -> tuple[np.ndarray, np.ndarray]:
        means = self._means[classes]
        scatter = self._scatters[classes].sum(axis=0) / max(self._counts[classes].sum(), 1)
        center = means.mean(axis=0)
        factor = linalg.cho_factor((1 - _SHRINKAGE) * scatter + self._floor, check_finite=False)
        directions = linalg.cho_solve(factor, (means - center).T, check_finite=False)
        return directions, -(directions.T * (means + center)).sum(axis=1) / 2


def _margin(logits: np.ndarray) -> float:
    """The usual lead of the first class over the second."""
    second, first = np.sort(logits, axis=1)[:, -2:].T
    return float(np.median(first - second))
