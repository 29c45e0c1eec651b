import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from treesearch.evaluation import statistics
from treesearch.workspace.cohort_result import Estimate


def test_each_resample_has_the_auc_and_correlation_that_the_libraries_give():
    random = np.random.default_rng(0)
    positive, groups = np.arange(30) % 2 == 1, np.arange(30) // 2
    scores = random.integers(4, size=30) + positive * 1.0
    weights = statistics.resamples(groups)[:5]
    assert (weights[:, ::2] == weights[:, 1::2]).all() and (weights.sum(axis=1) == 30).all()
    drawn = [np.repeat(np.arange(30), own.astype(int)) for own in weights]
    assert statistics.resampled_auc(scores, positive, weights) == pytest.approx(
        [roc_auc_score(positive[rows], scores[rows]) for rows in drawn]
    )
    assert statistics.resampled_correlation(scores, positive * 1.0, weights) == pytest.approx(
        [stats.pearsonr(scores[rows], positive[rows] * 1.0).statistic for rows in drawn]
    )


def test_those_who_share_a_recording_count_once_in_a_rate():
    found = statistics.rate(np.arange(200) < 180, np.arange(200) // 2)
    assert (found.value, found.low, found.high) == pytest.approx((0.9, 0.8256, 0.9448), abs=1e-4)


def test_predictive_values_follow_bayes_rule():
    hits, rejections = (Estimate(value=v, low=v, high=v) for v in (0.9, 0.8))
    assert statistics.predictive_value(hits, rejections, 0.1).value == pytest.approx(1 / 3)
    assert statistics.predictive_value(rejections, hits, 0.9).value == pytest.approx(72 / 73)


def test_a_perfect_auc_of_few_participants_is_not_certain():
    perfect = Estimate(value=1, low=1, high=1)
    few, many = (statistics.widened_auc(perfect, n, n).low for n in (5, 50))
    assert 0.6 < few < 0.7 and 0.95 < many < 0.97
