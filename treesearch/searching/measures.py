"""Losses, calibration and the statistics of a result."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize, stats

from treesearch.model.fusion import log_softmax
from treesearch.searching.record import PairedTest

_LOG_TEMPERATURES = (np.log(0.15), np.log(8.0))
_ENOUGH_CLIPS = 3000


def some_of(labels: np.ndarray) -> slice:
    """Enough clips, spread evenly, for a choice that has to be made many times."""
    return slice(None, None, -(-len(labels) // _ENOUGH_CLIPS))


def clip_losses(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -log_probabilities[np.arange(len(labels)), labels]


def accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))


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


def calibrated_losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return clip_losses(log_softmax(logits / flat_temperature(logits, labels)), labels)


def clearly_best(losses: Sequence[np.ndarray]) -> int:
    """The candidate with the least mean loss, if it beats the first by two standard errors of
    their difference; else the first. One of many wins a small validation set by luck."""
    gains = [losses[0] - other for other in losses]
    margins = [gain.mean() - 2 * gain.std() / np.sqrt(len(gain)) for gain in gains]
    clear = [number for number, margin in enumerate(margins) if margin > 0]
    return max(clear, key=lambda number: gains[number].mean(), default=0)


def interval(correct: np.ndarray) -> tuple[float, float]:
    """Wilson's 95% interval of an accuracy."""
    bounds = stats.binomtest(int(correct.sum()), len(correct)).proportion_ci(method="wilson")
    return float(bounds.low), float(bounds.high)


def paired_test(first: np.ndarray, second: np.ndarray) -> PairedTest:
    """Compare which clips two classifiers got right."""
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    p_value = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    return PairedTest(only_first=wins, only_second=losses, p_value=float(p_value))
