"""What a study predicts of each participant: a group, or a number. All that differs between
the two is here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self, cast

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.class_weight import compute_sample_weight

from treesearch.evaluation import statistics
from treesearch.evaluation.metrics import clip_losses
from treesearch.model.cohort_model import Scale, decisions, linear_scores, score_width, side_scores
from treesearch.model.fusion import log_softmax, one_each
from treesearch.model.stackers import Stacker, StackerKind
from treesearch.search.stacking import LEAST_SPREAD, Stacking
from treesearch.workspace.cohort_result import CHANCE, RECALL, Estimate, Measure

# Turns a z-score into log-odds: the two S-curves then differ by under 0.01.
_PROBIT_TO_LOGIT = 1.7
# Near even odds, log-odds change this many times as fast as the probability. That relates least
# squares to logistic regression, in its scores and in its penalty.
_LOGIT_SLOPE = 4.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgements:
    """What a model says of each participant."""

    scores: np.ndarray
    """(participants, scores), on the scale of a `CohortNode`'s."""
    offsets: np.ndarray
    """What turns a continuous outcome's score into its estimate: the model's training mean."""
    log_probabilities: np.ndarray
    predicted: np.ndarray

    def where(self, kept: np.ndarray) -> Judgements:
        return Judgements(**{f.name: getattr(self, f.name)[kept] for f in fields(self)})

    @classmethod
    def picked(cls, several: Sequence[Judgements], numbers: np.ndarray) -> Judgements:
        """For each participant, that of `several` which has their number."""
        rows = np.arange(len(numbers))
        stacked = {f.name: np.stack([getattr(j, f.name) for j in several]) for f in fields(cls)}
        return cls(**{name: values[numbers, rows] for name, values in stacked.items()})


@dataclass(frozen=True, slots=True, kw_only=True)
class Fused:
    """A fusion of scores, fitted on some of the participants."""

    stacker: Stacker
    judged: Judgements
    """Of everyone: cross-fitted for those who trained it, and the stacker's own for the rest."""
    losses: np.ndarray
    """Of those who trained it. Designs are compared on these."""
    threshold: float = 0.0
    scale: Scale | None = None


@dataclass(frozen=True, kw_only=True)
class Endpoint(ABC):
    measure: ClassVar[Measure]
    """The figure by which a model is compared with chance and with the confounds."""

    classes: tuple[str, ...]
    labels: np.ndarray
    fusions: Sequence[str]

    @property
    def width(self) -> int:
        return score_width(len(self.classes))

    def where(self, kept: np.ndarray) -> Self:
        """Of some of the participants, or of all in another order."""
        return replace(self, labels=self.labels[kept])

    def network_labels(self, train: np.ndarray) -> np.ndarray:
        """The classes that a network learns from the participants in `train`."""
        return self.labels

    def fit_linear(
        self, features: np.ndarray, people: np.ndarray, strength: float, least_spread: float = 1e-3
    ) -> np.ndarray:
        """(features + 1, scores) weights and bias. `people` says whose each row is, and each
        person weighs the same. `strength` is the inverse L2 penalty, on standardised features."""
        center, spread = features.mean(axis=0), np.maximum(features.std(axis=0), least_spread)
        weights = 1 / np.bincount(people)[people]
        slopes, bias = self._regress((features - center) / spread, people, weights, strength)
        return np.vstack([(slopes / spread).T, bias - (slopes / spread) @ center])

    def estimate(
        self, scores: np.ndarray, groups: np.ndarray, baseline: np.ndarray | None = None
    ) -> Estimate:
        """`merit`, less the baseline's if there is one, with a paired bootstrap interval.

        A baseline below chance counts as chance: beating it would show nothing.
        """
        weights = statistics.resamples(groups)
        value, resampled = self.merit(scores), self._resampled_merit(scores, weights)
        if baseline is not None:
            value -= max(self.merit(baseline), CHANCE[self.measure])
            resampled -= self._resampled_merit(baseline, weights).clip(min=CHANCE[self.measure])
        return statistics.bootstrapped(value, resampled)

    @property
    @abstractmethod
    def measurable(self) -> bool:
        """Whether these participants differ enough to have a `merit`."""

    @property
    @abstractmethod
    def targets(self) -> np.ndarray:
        """(participants, scores): what a perfect score would rise with."""

    @abstractmethod
    def least_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """Targets on about the scale of a node's scores, and each participant's weight."""

    @abstractmethod
    def merit(self, scores: np.ndarray) -> float:
        """The `measure` of these scores."""

    @abstractmethod
    def figures(self, judged: Judgements, groups: np.ndarray) -> dict[str, Estimate]:
        """Those that these participants allow."""

    @abstractmethod
    def forecasts(self, judged: Judgements) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What was predicted, what was observed, and each such pair's weight."""

    @abstractmethod
    def fuse(
        self,
        fusion: str,
        inputs: Sequence[np.ndarray],
        direct: Sequence[bool],
        train: np.ndarray,
        folds: np.ndarray,
    ) -> Fused:
        """Fit on `train`, cross-validated over its `folds`. Each input is (participants, scores),
        and is `direct` if it already estimates the endpoint."""

    @abstractmethod
    def _resampled_merit(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _regress(
        self, features: np.ndarray, people: np.ndarray, weights: np.ndarray, strength: float
    ) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True, kw_only=True)
class GroupEndpoint(Endpoint):
    """Two or more groups, which weigh the same however rare one is. Of two, the positive one is
    the second. The AUC of more is the mean of each against the rest."""

    measure: ClassVar[Measure] = "auc"
    sensitivity: float | None = None
    """What the threshold should reach."""

    @property
    def measurable(self) -> bool:
        return len(set(self.labels)) == len(self.classes)

    @property
    def targets(self) -> np.ndarray:
        return np.eye(len(self.classes), dtype=bool)[self.labels, -self.width :]

    def least_squares(self) -> tuple[np.ndarray, np.ndarray]:
        centered = self.targets - 1 / len(self.classes)
        return _LOGIT_SLOPE * centered, compute_sample_weight("balanced", self.labels)

    def merit(self, scores: np.ndarray) -> float:
        return float(np.mean(list(map(statistics.auc, scores.T, self.targets.T, strict=True))))

    def estimate(
        self, scores: np.ndarray, groups: np.ndarray, baseline: np.ndarray | None = None
    ) -> Estimate:
        found = super().estimate(scores, groups, baseline)
        if baseline is not None or self.width > 1:
            return found
        controls, cases = (len(set(groups[self.labels == label])) for label in (0, 1))
        return statistics.widened_auc(found, cases, controls)

    def figures(self, judged: Judgements, groups: np.ndarray) -> dict[str, Estimate]:
        names = [RECALL + name for name in self.classes]
        if len(names) == 2:
            names = ["specificity", "sensitivity"]
        rates = {
            name: statistics.rate(judged.predicted[own] == label, groups[own])
            for label, name in enumerate(names)
            if (own := self.labels == label).any()
        }
        if not self.measurable:
            return rates
        balanced = statistics.mean_rate(list(rates.values()))
        return {
            "balanced_accuracy": balanced,
            **rates,
            "auc": self.estimate(judged.scores, groups),
        }

    def forecasts(self, judged: Judgements) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chances = np.exp(judged.log_probabilities[:, -self.width :])
        weights = compute_sample_weight("balanced", self.labels).repeat(self.width)
        return chances.ravel(), self.targets.ravel(), weights

    def fuse(
        self,
        fusion: str,
        inputs: Sequence[np.ndarray],
        direct: Sequence[bool],
        train: np.ndarray,
        folds: np.ndarray,
    ) -> Fused:
        count, scores, labels = len(self.classes), np.hstack(inputs), self.labels[train]
        # Attention starts out as the mean of the direct inputs.
        as_is = np.array([[-0.5, 0.5]]) if count == 2 else np.eye(count)
        prior = [
            as_is / sum(direct) if is_direct else np.zeros((own.shape[1], count))
            for own, is_direct in zip(inputs, direct, strict=True)
        ]
        stacker, inner = Stacking(
            kind=cast(StackerKind, fusion),
            nodes=np.repeat(range(len(inputs)), [own.shape[1] for own in inputs]),
            prior=np.vstack(prior),
            balanced=True,
        ).fit(scores[train], labels, folds[train])
        logits = log_softmax(stacker(scores))
        logits[train] = inner
        fused = side_scores(logits, one_each(tuple(range(count))))
        threshold = self._threshold(fused[train & (self.labels == 1), 0])
        return Fused(
            stacker=stacker,
            judged=Judgements(
                scores=fused,
                offsets=np.zeros(len(fused)),
                log_probabilities=logits,
                predicted=decisions(logits, threshold),
            ),
            losses=clip_losses(inner, labels) * compute_sample_weight("balanced", labels),
            threshold=threshold,
        )

    def _threshold(self, positives: np.ndarray) -> float:
        """A new positive falls below the k-th lowest of n with the chance k / (n + 1)."""
        if self.sensitivity is None:
            return 0.0
        rank = max(int((1 - self.sensitivity) * (len(positives) + 1) + 1e-9), 1)
        return float(np.sort(positives)[rank - 1] - 1e-6)

    def _resampled_merit(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        columns = zip(scores.T, self.targets.T, strict=True)
        return np.mean([statistics.resampled_auc(s, t, weights) for s, t in columns], axis=0)

    def _regress(
        self, features: np.ndarray, people: np.ndarray, weights: np.ndarray, strength: float
    ) -> tuple[np.ndarray, np.ndarray]:
        labels = self.labels[people]
        totals = np.bincount(labels, weights)
        model = LogisticRegression(alpha=1 / strength, max_iter=500)
        model.fit(features, labels, weights * totals.mean() / totals[labels])
        return model.coef_, model.intercept_


@dataclass(frozen=True, kw_only=True)
class ContinuousEndpoint(Endpoint):
    """A number, such as a severity score. Its classes are its lower and upper half, which
    stratify the folds and are what the networks learn.

    A score is an estimate less the mean of those that its model was fitted on. That mean is low
    where the held-out fold's is high, so with it a useless model would correlate negatively.
    """

    measure: ClassVar[Measure] = "correlation"
    name: str
    values: np.ndarray
    cut: float

    @classmethod
    def of(cls, name: str, values: np.ndarray, train: np.ndarray) -> ContinuousEndpoint:
        cut = _halving(values[train])
        return cls(
            classes=(f"{name} up to {cut:.4g}", f"{name} above {cut:.4g}"),
            labels=(values > cut).astype(int),
            fusions=("ridge",),
            name=name,
            values=values,
            cut=cut,
        )

    @property
    def measurable(self) -> bool:
        return len(self.values) > 2 and np.ptp(self.values) > 0

    @property
    def targets(self) -> np.ndarray:
        return self.values[:, None]

    def where(self, kept: np.ndarray) -> Self:
        return replace(self, labels=self.labels[kept], values=self.values[kept])

    def network_labels(self, train: np.ndarray) -> np.ndarray:
        return (self.values > _halving(self.values[train])).astype(int)

    def least_squares(self) -> tuple[np.ndarray, np.ndarray]:
        return self.targets - self.values.mean(), np.ones(len(self.values))

    def merit(self, scores: np.ndarray) -> float:
        return statistics.correlation(scores[:, 0], self.values)

    def figures(self, judged: Judgements, groups: np.ndarray) -> dict[str, Estimate]:
        errors = np.abs(judged.scores[:, 0] + judged.offsets - self.values)
        found = {"mean_absolute_error": statistics.mean(errors, groups)}
        if self.measurable:
            found["correlation"] = self.estimate(judged.scores, groups)
        return found

    def forecasts(self, judged: Judgements) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return judged.scores[:, 0] + judged.offsets, self.values, np.ones(len(self.values))

    def fuse(
        self,
        fusion: str,
        inputs: Sequence[np.ndarray],
        direct: Sequence[bool],
        train: np.ndarray,
        folds: np.ndarray,
    ) -> Fused:
        known = np.hstack(inputs)
        rising = np.repeat(direct, [own.shape[1] for own in inputs])

        def fitted(rows: np.ndarray) -> tuple[np.ndarray, float]:
            """A direct input that comes out with a negative weight is noise, and is dropped."""
            used = np.ones(len(rising), bool)
            while True:
                linear = self.fit_linear(
                    known[rows] * used, np.flatnonzero(rows), 1.0, LEAST_SPREAD
                )
                if not (backwards := used & rising & (linear[:-1, 0] < 0)).any():
                    return linear * np.r_[used, True][:, None], self.values[rows].mean()
                used &= ~backwards

        linear, mean = fitted(train)
        scores, offsets = linear_scores(known, linear), np.full(len(known), mean)
        for fold in np.unique(folds[train]):
            held = train & (folds == fold)
            inner, offsets[held] = fitted(train & ~held)
            scores[held] = linear_scores(known[held], inner)
        estimates = scores + offsets[:, None]
        losses = (estimates[train, 0] - self.values[train]) ** 2
        unit = max(float(np.sqrt(losses.mean())), 1e-9) / _PROBIT_TO_LOGIT
        halves = np.array([[-0.5, 0.5]]) / unit
        arrays = {"weight": linear[:-1] @ halves, "bias": (linear[-1] + mean - self.cut) @ halves}
        logits = log_softmax((estimates - self.cut) @ halves)
        return Fused(
            stacker=Stacker("logistic", arrays | {"temperature": np.array(1.0)}),
            judged=Judgements(
                scores=scores,
                offsets=offsets,
                log_probabilities=logits,
                predicted=logits.argmax(axis=1),
            ),
            losses=losses,
            scale=Scale(self.name, self.cut, unit),
        )

    def _resampled_merit(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return statistics.resampled_correlation(scores[:, 0], self.values, weights)

    def _regress(
        self, features: np.ndarray, people: np.ndarray, weights: np.ndarray, strength: float
    ) -> tuple[np.ndarray, np.ndarray]:
        model = Ridge(_LOGIT_SLOPE / strength)
        values = self.values[people]
        model.fit(features, values - np.average(values, weights=weights), weights)
        return model.coef_[None], np.array([model.intercept_])


def _halving(values: np.ndarray) -> float:
    """The point between two neighbouring values that divides them most evenly."""
    distinct, counts = np.unique(values, return_counts=True)
    below = np.abs(counts.cumsum() - len(values) / 2)[: max(len(distinct) - 1, 1)].argmin()
    return float(distinct[below : below + 2].mean())
