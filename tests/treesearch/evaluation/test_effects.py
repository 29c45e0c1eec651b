import pytest

from search_spaces.loader import load_spec
from treesearch.evaluation.effects import effects


def effect_of_a_cosine_ramp(linear, cosine):
    trials = [({"iam.ramp_shape": "linear"}, loss) for loss in linear]
    trials += [({"iam.ramp_shape": "cosine"}, loss) for loss in cosine]
    return effects(trials, load_spec("iam"))[0]


def test_one_odd_trial_makes_no_effect():
    assert effect_of_a_cosine_ramp([0.8], [0.5, 0.51, 0.52, 0.5, 0.49]).interval is None
    found = effect_of_a_cosine_ramp([0.8, 0.81, 0.79], [0.5, 0.51, 0.49])
    assert found.value == pytest.approx(-0.3) and found.interval[1] < 0
