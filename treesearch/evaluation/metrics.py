"""Losses and accuracies of scored clips."""

import numpy as np
from sklearn.metrics import recall_score

from search_spaces.spec import Metric
from trainables.sampling import stratified_sample

_ENOUGH_CLIPS = 3000
# Counts of errors often tie, and this much of the log-loss then decides.
_TIE_BREAK = 1e-6


def some_of(labels: np.ndarray) -> np.ndarray:
    """The places of enough clips, of every class, for a choice that is made many times."""
    return stratified_sample(labels, _ENOUGH_CLIPS)


def clip_losses(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -log_probabilities[np.arange(len(labels)), labels]


def metric_losses(metric: Metric, log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each clip's part in the metric. Their mean is the log-loss, or else 1 less the metric."""
    losses = clip_losses(log_probabilities, labels)
    if metric == "log_loss":
        return losses
    predicted, prices = log_probabilities.argmax(axis=1), clip_weights(metric, labels)
    if metric == "macro_f1":
        # A class's 1 - F1 is its misses and false alarms, over its true and predicted clips.
        counts = np.bincount(np.r_[labels, predicted])
        prices = (1 / counts[labels] + 1 / counts[predicted]) * len(labels) / (counts > 0).sum()
    return (predicted != labels) * prices + _TIE_BREAK * losses


def clip_weights(metric: Metric, labels: np.ndarray) -> np.ndarray:
    """With a mean of 1. Where the metric is a mean over classes, each class weighs the same."""
    if metric in ("log_loss", "accuracy"):
        return np.ones(len(labels))
    weights = 1 / np.bincount(labels)[labels]
    return weights / weights.mean()


def accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))


def recalls(predicted: np.ndarray, labels: np.ndarray) -> dict[int, float]:
    """Of each class among the `labels`. Their mean is the balanced accuracy."""
    present = np.unique(labels)
    each = recall_score(labels, predicted, labels=present, average=None)
    return dict(zip(present.tolist(), each.tolist(), strict=True))
