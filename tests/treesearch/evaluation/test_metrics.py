import numpy as np
import pytest
from scipy.special import softmax

from treesearch.evaluation.calibration import flat_temperature
from treesearch.evaluation.significance import clearly_best, interval, paired_test


def test_the_true_temperature_is_found():
    random = np.random.default_rng(0)
    logits = random.normal(0, 4, (5000, 4))
    labels = random.multinomial(1, softmax(logits / 2, axis=1)).argmax(axis=1)
    assert flat_temperature(logits, labels) == pytest.approx(2, rel=0.06)


def test_a_few_clips_without_an_error_do_not_make_predictions_certain():
    labels = np.arange(8) % 2
    logits = np.eye(2)[labels]
    assert softmax(logits / flat_temperature(logits, labels), axis=1).max() < 0.96


def test_a_lucky_clip_does_not_unseat_the_first_candidate():
    first = np.ones(50)
    lucky = np.concatenate([[-9.0], first[1:]])
    assert clearly_best([first, lucky]) == 0
    assert clearly_best([first, lucky, first - 0.05]) == 2


def test_the_statistics_have_their_textbook_values():
    clips = np.arange(100)
    assert interval(clips < 90) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    test = paired_test(clips >= 1, (clips < 1) | (clips >= 10))
    assert (test.only_first, test.only_second) == (9, 1)
    assert test.p_value == pytest.approx(2 * 11 / 2**10)
