"""Fits stackers. Their scores must come from networks that never trained on those clips."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight
from torch.nn import functional

from treesearch.evaluation.calibration import flat_temperature
from treesearch.model.fusion import log_softmax
from treesearch.model.stackers import Arrays, Stacker, StackerKind, attend, check_kind

_TREES, _MOST_LEAVES = 60, 256
_ATTENTION_STEPS = 30
# The L2 penalty that pulls attention towards its prior, beside a loss summed over the rows.
_ATTENTION_PENALTY = 5.0
_UNSEEN_LOGIT = -30.0
LEAST_SPREAD = 0.1
"""A score that varies less is not scaled up. It is a network's that has hardly learned, and would
shift by more than that when the network is trained again."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Stacking:
    kind: StackerKind
    nodes: np.ndarray
    """The node that each score belongs to."""
    prior: np.ndarray
    """(scores, classes): the weights that attention starts from."""
    balanced: bool = False
    """Whether each class weighs the same, however rare."""

    def __post_init__(self) -> None:
        check_kind(self.kind)

    def fit(
        self, scores: np.ndarray, labels: np.ndarray, folds: np.ndarray
    ) -> tuple[Stacker, np.ndarray]:
        """The calibrated stacker, and for each row the log-probabilities that a stacker fitted
        on the other `folds` gives it."""
        logits = np.empty((len(labels), self.prior.shape[1]))
        for fold in np.unique(folds):
            held = folds == fold
            logits[held] = self._fitted(scores[~held], labels[~held], 1.0)(scores[held])
        temperature = flat_temperature(logits, labels)
        return self._fitted(scores, labels, temperature), log_softmax(logits / temperature)

    def _fitted(self, scores: np.ndarray, labels: np.ndarray, temperature: float) -> Stacker:
        weights = compute_sample_weight("balanced" if self.balanced else None, labels)
        with warnings.catch_warnings(action="ignore"):
            arrays = FITS[self.kind](self, scores, labels, weights)
        return Stacker(self.kind, {**arrays, "temperature": np.array(temperature)})


def _linear(
    estimator: Callable[[float], Any],
    stacking: Stacking,
    scores: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
) -> Arrays:
    center, spread = scores.mean(axis=0), np.maximum(scores.std(axis=0), LEAST_SPREAD)
    # The penalty grows with the number of scores, of which there may be more than rows.
    strength = min(1.0, 10 / scores.shape[1])
    model = estimator(strength).fit((scores - center) / spread, labels, sample_weight=weights)
    slopes, offsets = model.coef_ / spread, model.intercept_
    if len(model.classes_) == 2:
        slopes, offsets = np.concatenate([-slopes, slopes]) / 2, offsets * [-0.5, 0.5]
    weight, bias = np.zeros(stacking.prior.shape), np.full(stacking.prior.shape[1], _UNSEEN_LOGIT)
    weight[:, model.classes_], bias[model.classes_] = slopes.T, offsets - slopes @ center
    return {"weight": weight, "bias": bias}


def _forest(
    stacking: Stacking, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> Arrays:
    # No leaf stands for one row alone, which may be one person.
    forest = RandomForestClassifier(
        _TREES, min_samples_leaf=2, max_leaf_nodes=_MOST_LEAVES, random_state=0
    ).fit(scores, labels, sample_weight=weights)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    children = np.concatenate([np.c_[t.children_left, t.children_right] for t in trees])
    own = np.arange(len(children))[:, None]
    shares = np.zeros((len(children), stacking.prior.shape[1]), np.float16)
    shares[:, forest.classes_] = np.concatenate([tree.value[:, 0] for tree in trees])
    return {
        "roots": roots,
        "depth": np.array(max(tree.max_depth for tree in trees)),
        "feature": np.concatenate([tree.feature for tree in trees]).clip(min=0),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "children": np.where(children < 0, own, children + roots.repeat(sizes)[:, None]),
        "shares": shares,
    }


def _attention(
    stacking: Stacking, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> Arrays:
    nodes = torch.tensor(stacking.nodes[:, None] == np.unique(stacking.nodes), dtype=torch.float64)
    starts = {
        "focus": nodes.new_zeros(nodes.shape[1]),
        "lean": nodes.new_zeros(nodes.shape[1]),
        "weight": nodes.new_tensor(stacking.prior),
        "bias": nodes.new_zeros(stacking.prior.shape[1]),
    }
    free = {name: start.clone().requires_grad_() for name, start in starts.items()}
    rows, targets = nodes.new_tensor(scores), torch.tensor(labels)
    optimizer = torch.optim.LBFGS(
        free.values(), max_iter=_ATTENTION_STEPS, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        logits = attend(rows, free | {"nodes": nodes})
        misfit = functional.cross_entropy(logits, targets, reduction="none")
        moved = sum((free[name] - start).square().sum() for name, start in starts.items())
        total = (misfit @ nodes.new_tensor(weights) + _ATTENTION_PENALTY * moved) / len(labels)
        total.backward()
        return total

    optimizer.step(loss)
    return {name: t.detach().numpy() for name, t in (free | {"nodes": nodes}).items()}


FITS: dict[str, Callable[[Stacking, np.ndarray, np.ndarray, np.ndarray], Arrays]] = {
    "logistic": partial(_linear, lambda strength: LogisticRegression(alpha=1 / strength)),
    "svm": partial(_linear, lambda strength: LinearSVC(C=strength, random_state=0)),
    "forest": _forest,
    "attention": _attention,
}
"""From scores, labels and each row's weight to the arrays that `model.stackers.STACKERS` apply."""
