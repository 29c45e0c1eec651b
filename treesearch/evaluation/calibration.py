"""Temperature scaling."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from search_spaces.spec import Metric
from treesearch.evaluation.metrics import clip_losses, metric_losses, some_of
from treesearch.model.fusion import log_softmax

_LOG_TEMPERATURES = (np.log(0.15), np.log(8.0))


def fit_temperature(log_probabilities: Callable[[float], np.ndarray], labels: np.ndarray) -> float:
    """The temperature with the least log-loss.

    As in Platt scaling, the labels are doubted by one clip in n + 2. Otherwise a small
    validation set without an error would make every prediction certain.
    """
    doubt = 1 / (len(labels) + 2)

    def loss(log_temperature: float) -> float:
        predicted = log_probabilities(float(np.exp(log_temperature)))
        return (1 - doubt) * clip_losses(predicted, labels).mean() - doubt * predicted.mean()

    best = optimize.minimize_scalar(loss, bounds=_LOG_TEMPERATURES, options={"xatol": 0.02})
    return float(np.exp(best.x))


def flat_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    clips = some_of(labels)
    return fit_temperature(lambda value: log_softmax(logits[clips] / value), labels[clips])


def calibrated_losses(
    logits: np.ndarray, labels: np.ndarray, metric: Metric = "log_loss"
) -> np.ndarray:
    return metric_losses(metric, log_softmax(logits / flat_temperature(logits, labels)), labels)
