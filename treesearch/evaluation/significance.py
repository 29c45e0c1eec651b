"""Intervals, paired tests, and whether one candidate's lead is more than luck."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from treesearch.workspace.tree_result import PairedTest

# With fewer, the standard error is itself a guess.
_FEWEST_OBSERVATIONS = 4


def sure_gain(gains: np.ndarray, units: np.ndarray | None = None) -> float:
    """The mean gain less two standard errors.

    Clips of one unit, such as one person's takes of one action, count as one observation.
    """
    errors = gains - gains.mean()
    if units is not None:
        errors = np.bincount(units, errors)[np.unique(units)]
    if len(errors) < _FEWEST_OBSERVATIONS:
        return min(float(gains.mean()), 0.0)
    return float(gains.mean() - 2 * np.linalg.norm(errors) / len(gains))


def clearly_best(losses: Sequence[np.ndarray], units: np.ndarray | None = None) -> int:
    """The candidate with the least mean loss among those that surely beat the first; else the
    first. One of many wins a small validation set by luck."""
    gains = [losses[0] - other for other in losses]
    clear = [number for number, gain in enumerate(gains) if sure_gain(gain, units) > 0]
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
