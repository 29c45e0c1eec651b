"""The arithmetic of planning that every task shares: what steps cost, and what a budget buys."""

from dataclasses import dataclass

from dashboards.durations import duration

# Scoring a clip runs two views forwards, which costs about this share of training on it.
SCORING_COST = 0.7
# A step with MS²L runs three views of each clip, and its own heads.
MS2L_COST = 3.2
# A batch of a data-parallel training also waits for the gradients' sum. Assumed, not measured.
SHARING_COST = 1.25
# A quicker step would take less time than summing its gradients, and a shorter training is not
# worth the meeting.
_QUICKEST_SHARED_STEP, _SHORTEST_SHARED_SECONDS = 0.02, 120.0
# Larger steps are fewer. So many are left to a training, and to an epoch.
_FEWEST_SHARED_STEPS, _FEWEST_EPOCH_STEPS = 2000, 32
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

    def most_shards(self, batches: float, clips: int, workers: int) -> int:
        """Over how many of `workers` a training of so many batches is worth spreading."""
        quick = self.step_seconds < _QUICKEST_SHARED_STEP
        if quick or batches * self.step_seconds < _SHORTEST_SHARED_SECONDS:
            return 1
        by_epoch = self.epoch_steps(clips) // _FEWEST_EPOCH_STEPS
        return max(1, min(workers, int(batches / _FEWEST_SHARED_STEPS), by_epoch))

    def steps_within(self, seconds: float, rounds: int, overhead: float) -> float:
        """The steps of each of `rounds` trainings in a row, which also spend `overhead` each."""
        return (seconds / rounds - overhead) / self.step_seconds

    def seconds_for(self, steps: float, rounds: int, overhead: float) -> float:
        return rounds * (steps * self.step_seconds + overhead)


def speed_up(shards: int) -> float:
    """Of a training on so many workers."""
    return max(1.0, shards / SHARING_COST)


def budget_for(seconds: float, used: float) -> str:
    """The budget to advise for `seconds` more of work, with room to start again."""
    return duration(used + _MARGIN * seconds + _START_SECONDS)
