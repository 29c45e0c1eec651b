"""Figures over participants. Those who share a recording count as one in every interval."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from sklearn.metrics import roc_curve

from treesearch.workspace.cohort_result import Estimate, Figures

_RESAMPLES = 2000
_Z = 1.96


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    positives, negatives = int(labels.sum()), int((1 - labels).sum())
    ranks = stats.rankdata(scores)[labels == 1].sum()
    return float((ranks - positives * (positives + 1) / 2) / (positives * negatives))


def balanced_accuracy(log_odds: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([np.mean((log_odds > 0)[labels == label] == label) for label in (0, 1)]))


def figures(log_odds: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Figures:
    specificity, sensitivity = rates = [
        _wilson(
            np.mean((log_odds > 0)[labels == label] == label), len(set(groups[labels == label]))
        )
        for label in (0, 1)
    ]
    # The two rates' intervals combine as independent errors do.
    middle = balanced_accuracy(log_odds, labels)
    below, above = (
        np.hypot(*(r.value - getattr(r, e) for r in rates)) / 2 for e in ("low", "high")
    )
    return Figures(
        balanced_accuracy=Estimate(value=middle, low=middle - below, high=middle + above),
        sensitivity=sensitivity,
        specificity=specificity,
        auc=auc_gain(log_odds, None, labels, groups),
    )


def auc_gain(
    scores: np.ndarray, baseline: np.ndarray | None, labels: np.ndarray, groups: np.ndarray
) -> Estimate:
    """The AUC, less the baseline's if there is one, with a paired bootstrap interval."""

    def gain(rows: np.ndarray) -> float:
        own = auc(scores[rows], labels[rows])
        return own if baseline is None else own - auc(baseline[rows], labels[rows])

    low, high = np.quantile([gain(rows) for rows in _resamples(labels, groups)], (0.025, 0.975))
    return Estimate(value=gain(np.arange(len(labels))), low=low, high=high)


def roc(scores: np.ndarray, labels: np.ndarray) -> list[tuple[float, float]]:
    false_alarms, hits, _ = roc_curve(labels, scores)
    return list(zip(false_alarms.round(4).tolist(), hits.round(4).tolist(), strict=True))


def _resamples(labels: np.ndarray, groups: np.ndarray) -> Iterator[np.ndarray]:
    random, count = np.random.default_rng(0), groups.max() + 1
    for _ in range(_RESAMPLES):
        draws = np.bincount(random.integers(count, size=count), minlength=count)
        rows = np.repeat(np.arange(len(labels)), draws[groups])
        if 0 < labels[rows].sum() < len(rows):
            yield rows


def _wilson(share: float, count: int) -> Estimate:
    middle = (share + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    reach = (
        _Z * np.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2) / (1 + _Z**2 / count)
    )
    return Estimate(value=share, low=max(middle - reach, 0), high=min(middle + reach, 1))
