import pytest

from trainables.schedules import IamWarmup, loss_weights, rate_factor


@pytest.mark.parametrize(
    ("shape", "expected"),
    [("linear", [0.5, 1]), ("cosine", [0.29289, 1]), ("quadratic", [0.125, 0.5])],
)
def test_the_warmup_is_frozen_then_ramps(shape, expected):
    warmup = IamWarmup(frozen_share=0.2, ramp_share=0.4, ramp_shape=shape, rate_factor=2)
    factors = [warmup.factor(progress) for progress in (0.1, 0.3, 0.4, 0.7)]
    assert factors == pytest.approx([0, *expected, 2], abs=1e-5)


def test_the_rate_rises_and_falls_to_zero():
    assert [rate_factor(p) for p in (0, 0.05, 0.1, 0.55, 1)] == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_moving_goes_from_ms2l_to_the_labels():
    assert [loss_weights(p, 0.5) for p in (0, 0.25, 0.9)] == [(0, 1), (0.5, 0.5), (1, 0)]
    assert loss_weights(0.25, 0) == (1, 1)
