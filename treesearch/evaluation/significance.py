"""Intervals, paired tests, and whether one candidate's lead is more than luck."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from treesearch.workspace.tree_result import PairedTest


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
