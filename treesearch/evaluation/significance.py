"""Intervals, paired tests, and whether one candidate's lead is more than luck."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from treesearch.workspace.tree_result import PairedTest

# With fewer, the standard error is itself a guess.
_FEWEST_OBSERVATIONS = 4
_FEWEST_SUBJECTS, _RESAMPLES = 10, 2000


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


def enough_subjects(groups: np.ndarray) -> np.ndarray | None:
    """The clips' subjects numbered from 0, if there are enough to resample them and not clips."""
    names, subjects = np.unique(groups, return_inverse=True)
    return subjects if _FEWEST_SUBJECTS <= len(names) <= len(groups) / 2 else None


def interval(correct: np.ndarray, subjects: np.ndarray | None = None) -> tuple[float, float]:
    """Wilson's 95% interval of an accuracy, widened to a bootstrap's over `subjects`."""
    low, high = stats.binomtest(int(correct.sum()), len(correct)).proportion_ci(method="wilson")
    if subjects is not None:
        right, clips = np.bincount(subjects, correct), np.bincount(subjects)
        drawn = np.random.default_rng(0).integers(len(clips), size=(_RESAMPLES, len(clips)))
        bounds = np.quantile(right[drawn].sum(axis=1) / clips[drawn].sum(axis=1), (0.025, 0.975))
        low, high = min(low, bounds[0]), max(high, bounds[1])
    return float(low), float(high)


def paired_test(
    first: np.ndarray, second: np.ndarray, subjects: np.ndarray | None = None
) -> PairedTest:
    """Compare which clips two classifiers got right: by McNemar's exact test, or by flipping
    the signs of whole `subjects`' leads."""
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    p_value = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    if subjects is not None:
        leads = np.bincount(subjects, first.astype(int) - second)
        signs = np.random.default_rng(0).choice((-1, 1), (_RESAMPLES, len(leads)))
        p_value = (1 + (abs(signs @ leads) >= abs(wins - losses)).sum()) / (1 + _RESAMPLES)
    return PairedTest(only_first=wins, only_second=losses, p_value=float(p_value))
