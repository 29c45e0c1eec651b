import math

import pytest

from trainables.pacing import Pacing


def run(steps, seconds, duration, replayed=()):
    """The pacing at the end, the seconds used, and the progress at which each step ran."""
    pacing, used, schedule = Pacing(steps, replayed), 0.0, []
    while pacing.progress < 1:
        schedule.append(pacing.midpoint)
        used += (took := duration(pacing.steps))
        pacing.count_step(took, seconds - used)
    return pacing, used, schedule


def test_without_a_deadline_every_step_is_taken():
    pacing, _, schedule = run(100, math.inf, lambda step: 1 + step % 7)
    assert pacing.cuts == () and schedule == [(step + 0.5) / 100 for step in range(100)]


def test_a_minute_of_compiling_does_not_shorten_a_training_that_fits():
    pacing, _, _ = run(5000, 60 + 5000 * 0.02 + 1, lambda step: 0.02 if step else 60)
    assert pacing.steps == 5000 and pacing.cuts == ()


@pytest.mark.parametrize("slow_from", [0, 300, 700])
def test_a_machine_that_becomes_busy_still_ends_on_time_with_few_cuts(slow_from):
    pacing, used, schedule = run(1000, 1000, lambda step: 2 if step >= slow_from else 0.9)
    assert used == pytest.approx(1000, rel=0.01) and schedule[-1] > 0.997
    assert 0 < len(pacing.cuts) <= 17
    assert run(1000, 0, lambda step: 5, pacing.cuts)[2] == schedule
