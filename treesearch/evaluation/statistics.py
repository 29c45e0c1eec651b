"""Figures over participants. Those who share a recording count as one in every interval."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.stats import norm
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from treesearch.evaluation.significance import interval
from treesearch.workspace.cohort_result import Estimate

_RESAMPLES = 2000


def resamples(groups: np.ndarray) -> np.ndarray:
    """(resamples, participants): how often a bootstrap of whole groups draws each participant.

    As weights, they let one matrix product evaluate all the resamples at once.
    """
    names, group_of = np.unique(groups, return_inverse=True)
    even = np.full(len(names), 1 / len(names))
    return np.random.default_rng(0).multinomial(len(names), even, _RESAMPLES)[:, group_of] * 1.0


def bootstrapped(value: float, resampled: np.ndarray) -> Estimate:
    """With the percentile interval. Resamples in which the figure is undefined are NaN."""
    low, high = np.nanquantile(resampled, (0.025, 0.975))
    return Estimate(value=value, low=low, high=high)


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    return float(roc_auc_score(positive, scores))


def resampled_auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    wins = (np.sign(scores[positive, None] - scores[~positive]) + 1) / 2
    cases, controls = weights[:, positive], weights[:, ~positive]
    with np.errstate(invalid="ignore"):
        return ((cases @ wins) * controls).sum(axis=1) / (cases.sum(axis=1) * controls.sum(axis=1))


def widened_auc(found: Estimate, cases: int, controls: int) -> Estimate:
    """At least as wide as a score interval with Hanley and McNeil's variance. Near an AUC of 1
    the bootstrap shrinks to a point, however few the participants."""
    areas = np.linspace(0, 1, 1001)
    shape = (1 - areas) / (2 - areas) + areas / (1 + areas)
    variances = (
        areas * (1 - areas) * (1 + ((cases + controls) / 2 - 1) * shape) / (cases * controls)
    )
    plausible = areas[np.abs(areas - found.value) <= norm.ppf(0.975) * np.sqrt(variances)]
    ends = [*plausible, found.low, found.high]
    return Estimate(value=found.value, low=min(ends), high=max(ends))


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(resampled_correlation(one, other, np.ones((1, len(one))))[0])


def resampled_correlation(one: np.ndarray, other: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pearson's. It is zero where either does not vary."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    x, y = (values - (shares @ values)[:, None] for values in (one, other))
    spreads = np.sqrt((shares * x**2).sum(axis=1) * (shares * y**2).sum(axis=1))
    return (shares * x * y).sum(axis=1) / np.maximum(spreads, 1e-12)


def mean(values: np.ndarray, groups: np.ndarray) -> Estimate:
    weights = resamples(groups)
    return bootstrapped(values.mean(), weights @ values / weights.sum(axis=1))


def balanced_accuracy(predicted: np.ndarray, labels: np.ndarray) -> float:
    # It warns of a predicted class that no one has, as at a site with one group.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return float(balanced_accuracy_score(labels, predicted))


def rate(correct: np.ndarray, groups: np.ndarray) -> Estimate:
    """With Wilson's interval, for as many trials as there are groups."""
    share, count = correct.mean(), len(set(groups))
    low, high = interval(np.arange(count) < round(share * count))
    return Estimate(value=share, low=min(low, share), high=max(high, share))


def mean_rate(rates: Sequence[Estimate]) -> Estimate:
    """The rates' intervals combine as independent errors do."""
    values, lows, highs = np.array([(r.value, r.low, r.high) for r in rates]).T
    below, above = (np.linalg.norm(values - ends) / len(rates) for ends in (lows, highs))
    return Estimate(value=values.mean(), low=values.mean() - below, high=values.mean() + above)


def predictive_value(hits: Estimate, rejections: Estimate, prevalence: float) -> Estimate | None:
    """The positive one from sensitivity and specificity; the negative one with those exchanged
    and 1 - prevalence. Its ends come from both rates' ends, so the interval is on the wide side.

    None if no one was given that answer.
    """

    def at(end: str) -> float:
        right = getattr(hits, end) * prevalence
        wrong = (1 - getattr(rejections, end)) * (1 - prevalence)
        return right / max(right + wrong, 1e-12)

    if hits.value == 0 and rejections.value == 1:
        return None
    return Estimate(value=at("value"), low=at("low"), high=at("high"))


def roc(scores: np.ndarray, positive: np.ndarray) -> list[tuple[float, float]]:
    false_alarms, hits, _ = roc_curve(positive, scores)
    return list(zip(false_alarms.round(4).tolist(), hits.round(4).tolist(), strict=True))
