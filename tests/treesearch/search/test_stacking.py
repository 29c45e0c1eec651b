import numpy as np
import pytest

from treesearch.errors import UserError
from treesearch.model.stackers import STACKERS, Stacker
from treesearch.search.stacking import FITS, Stacking

KINDS = sorted({*STACKERS, *FITS})
LABELS, FOLDS = np.arange(120) % 3, np.arange(120) // 30


def fit(kind, scores):
    count = scores.shape[1]
    stacking = Stacking(kind=kind, nodes=np.arange(count), prior=np.zeros((count, 3)))
    return stacking.fit(scores, LABELS, FOLDS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stacker_learns_which_score_stands_for_which_class(kind):
    seen, new = 2 * np.eye(3)[LABELS - 1] + np.random.default_rng(0).normal(0, 0.4, (2, 120, 3))
    stacker, _ = fit(kind, seen)
    assert np.mean(stacker(new).argmax(axis=1) == LABELS) > 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_on_noise_the_cross_fitted_scores_are_at_chance(kind):
    noise = np.random.default_rng(0).normal(size=(120, 80))
    stacker, cross_fitted = fit(kind, noise)
    assert np.mean(stacker(noise).argmax(axis=1) == LABELS) > 0.7
    assert np.mean(cross_fitted.argmax(axis=1) == LABELS) < 0.45


def test_an_unknown_kind_is_neither_fitted_nor_loaded_as_a_linear_one():
    with pytest.raises(UserError, match="'boosting' is not one of logistic"):
        fit("boosting", np.eye(3)[LABELS])
    with pytest.raises(UserError, match="'boosting' is not one of logistic"):
        Stacker("boosting", fit("svm", np.eye(3)[LABELS])[0].arrays)
