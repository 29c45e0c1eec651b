"""Losses and accuracies of scored clips."""

import numpy as np
from sklearn.metrics import recall_score

from trainables.sampling import stratified_sample

_ENOUGH_CLIPS = 3000


def some_of(labels: np.ndarray) -> np.ndarray:
    """The places of enough clips, of every class, for a choice that is made many times."""
    return stratified_sample(labels, _ENOUGH_CLIPS)


def clip_losses(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -log_probabilities[np.arange(len(labels)), labels]


def accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))


def recalls(predicted: np.ndarray, labels: np.ndarray) -> dict[int, float]:
    """Of each class among the `labels`. Their mean is the balanced accuracy."""
    present = np.unique(labels)
    each = recall_score(labels, predicted, labels=present, average=None)
    return dict(zip(present.tolist(), each.tolist(), strict=True))
