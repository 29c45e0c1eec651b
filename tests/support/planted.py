"""Stand-in workers that train nothing, and a clock that only their work moves."""

import threading

import numpy as np
from stand_ins import InlineWorkers

from trainables.job import RUNGS, group_of
from trainables.scoring import Scores
from trainables.trained import Report, Trained
from treesearch.search.jobs import step_cost

STEP_SECONDS = 0.01


class FakeClock:
    def __init__(self):
        self.used = 0.0

    def monotonic_at(self, used):
        return used


def planted(miss, slots=1, clock=None):
    """Workers whose networks are the worse, the more their recipe misses."""

    class Planted(InlineWorkers):
        def __init__(self, clips):
            super().__init__(clips)
            self.slots, self.counting = slots, threading.Lock()

        def train(self, job, deadline, on_report=None, among=1):
            steps, missed = job.recipe.steps, miss(job.recipe)
            seconds = steps * STEP_SECONDS * step_cost(job.recipe.ms2l)
            with self.counting:
                self.jobs.append(job)
                if clock:
                    clock.used += seconds / slots
            curve = [
                Report(progress=r, steps=steps, seconds=seconds, train_loss=1, val_log_loss=missed)
                for r in RUNGS
            ]
            if on_report and not all(map(on_report, curve)):
                return None
            outputs = group_of(self.clips.labels[self.clips.subsets[job.score]], job.groups)
            shape = len(outputs), len(job.groups)
            noise = np.random.default_rng(int(job.key, 16) if slots > 1 else 0).normal(size=shape)
            logits = noise + (outputs[:, None] == np.arange(shape[1])) * 3 / (1 + missed)
            self.store[job.key] = Trained(
                key=job.key,
                groups=job.groups,
                curve=tuple(curve),
                weights={},
                scores=Scores(logits, logits),
            )
            return self.store[job.key]

    return Planted
