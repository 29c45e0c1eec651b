"""Losses and accuracies of scored clips."""

import numpy as np

_ENOUGH_CLIPS = 3000


def some_of(labels: np.ndarray) -> slice:
    """Enough clips, spread evenly, for a choice that has to be made many times."""
    return slice(None, None, -(-len(labels) // _ENOUGH_CLIPS))


def clip_losses(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -log_probabilities[np.arange(len(labels)), labels]


def accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))
