"""The arithmetic of planning that every task shares: what steps cost, and what a budget buys."""

from dataclasses import dataclass

from dashboards.durations import duration

# Scoring a clip runs two views forwards, which costs about this share of training on it.
SCORING_COST = 0.7
# A step with MS²L runs three views of each clip, and its own heads.
MS2L_COST = 3.2
_MARGIN, _START_SECONDS = 1.3, 30.0


@dataclass(frozen=True, slots=True)
class Pace:
    """The speed of one size of network on the workers."""

    step_seconds: float
    batch_size: int

    @property
    def clip_seconds(self) -> float:
        """To score one clip."""
        return SCORING_COST * self.step_seconds / self.batch_size

    def epoch_steps(self, clips: int) -> int:
        return max(1, clips // self.batch_size)

    def steps_within(self, seconds: float, rounds: int, overhead: float) -> float:
        """The steps of each of `rounds` trainings in a row, which also spend `overhead` each."""
        return (seconds / rounds - overhead) / self.step_seconds

    def seconds_for(self, steps: float, rounds: int, overhead: float) -> float:
        return rounds * (steps * self.step_seconds + overhead)


def budget_for(seconds: float, used: float) -> str:
    """The budget to advise for `seconds` more of work, with room to start again."""
    return duration(used + _MARGIN * seconds + _START_SECONDS)
