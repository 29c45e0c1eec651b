"""Fits what is left of a training into the time that is left, in a way that can be replayed."""

import math

Cuts = tuple[tuple[int, int], ...]
"""Each change to a training's length: after how many steps, and how many steps in all."""

# The length is reconsidered after this share of the schedule, and after no fewer steps than this.
_REVIEW_SHARE, _FEWEST_TIMED_STEPS = 1 / 16, 8
# Shortened more than this, a network would be worth less than the time that it saved.
_LONGEST_STRIDE = 5


class Pacing:
    """Where a training stands in its schedule. A shortened training takes longer strides through
    it, so that the learning rate still comes down to zero."""

    def __init__(self, planned_steps: int, replayed: Cuts = ()) -> None:
        self.steps = 0
        self.cuts = replayed
        self._planned_steps = self._last_step = planned_steps
        self._replaying = bool(replayed)
        self._position = 0.0  # In planned steps.
        self._next_review = 0.0
        self._durations: list[float] = []

    @property
    def progress(self) -> float:
        return self._position / self._planned_steps if self.steps < self._last_step else 1.0

    @property
    def midpoint(self) -> float:
        """The progress half way through the next step."""
        return (self._position + self._stride / 2) / self._planned_steps

    def count_step(self, seconds: float, seconds_left: float) -> None:
        """Go on by one step, which took `seconds`, and reconsider the length if that is due."""
        self._durations.append(seconds)
        self._move()
        timed = len(self._durations) >= _FEWEST_TIMED_STEPS
        if timed and not self._replaying and self._next_review <= self.progress < 1:
            self._review(seconds_left)

    def resume(self, steps: int, cuts: Cuts) -> None:
        self.cuts = cuts
        while self.steps < steps:
            self._move()

    @property
    def _stride(self) -> float:
        return (self._planned_steps - self._position) / (self._last_step - self.steps)

    def _move(self) -> None:
        self._position += self._stride
        self.steps += 1
        self._last_step = dict(self.cuts).get(self.steps, self._last_step)

    def _review(self, seconds_left: float) -> None:
        # The slowest step is left out: it may have compiled the network or tuned its kernels.
        usual = sorted(self._durations)[:-1]
        affordable = seconds_left * len(usual) / max(sum(usual), 1e-9)
        left = self._planned_steps - self._position
        wanted = math.ceil(min(left, max(affordable, left / _LONGEST_STRIDE)))
        if self.steps + wanted != self._last_step:
            self._last_step = self.steps + wanted
            self.cuts += ((self.steps, self._last_step),)
        self._next_review, self._durations = self.progress + _REVIEW_SHARE, []
