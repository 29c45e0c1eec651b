"""Trains a study's nodes, so that every score is from a model that never saw the participant.

A model is trained without each pair of folds. It serves two outer folds: as an inner model of
the one, it scores the other. That halves the work of a nested cross-validation and leaks nothing,
since no training reads anything of the folds that it leaves out.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression

from search_spaces.tree import Split
from trainables.job import Job
from treesearch.cohort.participants import FOLDS, Cohort
from treesearch.cohort.windowing import Windows
from treesearch.errors import TrainingFailedError, UserError
from treesearch.model.cohort_model import BINARY, log_odds
from treesearch.search.context import Context, Member

Left = tuple[int, ...]
"""The folds that a model leaves out."""

PAIRS: tuple[Left, ...] = tuple(combinations(range(FOLDS), 2))
# The inverse penalty of the kinematics node, shared out over its features.
_KINEMATICS_STRENGTH = 10.0


@dataclass(frozen=True, slots=True)
class CrossScores:
    """A node's mean log-odds for each clip, by the pair of folds that its model left out."""

    by_pair: Mapping[Left, np.ndarray]

    def seen_from(self, outer: int | None, folds: np.ndarray) -> np.ndarray:
        """Scores that owe nothing to the labels of a clip's own fold, nor of the `outer` one."""
        scores = np.empty(len(folds))
        for fold in range(FOLDS):
            usable = [s for pair, s in self.by_pair.items() if {fold, outer} - {None} <= set(pair)]
            scores[folds == fold] = np.mean(usable, axis=0)[folds == fold]
        return scores

    @classmethod
    def mean(cls, several: Sequence["CrossScores"]) -> "CrossScores":
        return cls({p: np.mean([one.by_pair[p] for one in several], axis=0) for p in PAIRS})


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeTrainer:
    context: Context
    windows: Windows
    subsets: Mapping[Left, tuple[str, str]]
    """What a model trains on, and what it scores."""

    def train(
        self, orders: Sequence[tuple[Job | None, Job, Left]], end: float, done: Callable[[], None]
    ) -> list[Member]:
        """Train each (pre-training, job) without its folds, all by `end`."""
        context, began = self.context, self.context.clock.used
        slots = context.workers.slots
        share = (end - began) / max(-(-len(orders) // slots), 1)

        def train(number: int) -> Member:
            pretraining, job, left = orders[number]
            subset, score = self.subsets[left]
            deadline = context.clock.monotonic_at(began + share * (number // slots + 1))
            try:
                if pretraining:
                    pretraining = replace(pretraining, train=subset, score=score)
                    start = context.workers.train(pretraining, deadline)
                    job = replace(job, start=start.key if start else None)
                job = replace(job, train=subset, score=score)
                trained = context.workers.train(job, deadline)
            except TrainingFailedError as error:
                raise UserError(f"{error} Lower recipe.learning_rate.") from error
            assert trained
            done()
            # Of hundreds of networks, only those on all participants are needed whole.
            return Member(job, replace(trained, weights={}) if left else trained)

        return context.in_parallel(train, list(range(len(orders))))

    def clip_scores(self, member: Member, sides: Split = BINARY) -> np.ndarray:
        """Zero for the clips that the network did not score."""
        clips = self.windows.clip_of[self.context.clips.subsets[member.job.score]]
        counts, odds = self.windows.counts, log_odds(member.trained.scores.logits, sides)
        return np.bincount(clips, odds, len(counts)) / counts


def fit_kinematics(cohort: Cohort, windows: Windows, labels: np.ndarray, left: Left) -> np.ndarray:
    """The weights of a logistic regression, and last its bias. Each participant weighs one."""
    people = cohort.participant_of
    used = ~np.isin(cohort.folds[people], left)
    features = windows.kinematics[used].astype(float)
    center, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-3)
    model = LogisticRegression(C=_KINEMATICS_STRENGTH / features.shape[1], max_iter=500).fit(
        (features - center) / spread, labels[people[used]], 1 / np.bincount(people)[people[used]]
    )
    slopes = model.coef_[0] / spread
    return np.r_[slopes, model.intercept_[0] - slopes @ center]


def kinematics_scores(cohort: Cohort, windows: Windows, labels: np.ndarray) -> CrossScores:
    fitted = {pair: fit_kinematics(cohort, windows, labels, pair) for pair in PAIRS}
    return CrossScores({pair: windows.kinematics @ w[:-1] + w[-1] for pair, w in fitted.items()})
