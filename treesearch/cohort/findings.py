"""From the held-out judgements to the figures of a study's result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from treesearch.cohort.assessment import Assessment, held_out_scores
from treesearch.cohort.designs import ChosenDesign
from treesearch.cohort.endpoints import Endpoint, Judgements
from treesearch.cohort.folds import EXTERNAL
from treesearch.cohort.outer_fold import OuterFold
from treesearch.cohort.participants import Cohort
from treesearch.cohort.subgroups import characteristics
from treesearch.evaluation import statistics
from treesearch.evaluation.metrics import clip_losses
from treesearch.workspace.cohort_result import (
    CHANCE,
    TITLES,
    Calibration,
    CohortFold,
    CohortNodeResult,
    Evaluation,
    PredictiveValues,
)

_USUAL_PREVALENCES = (0.01, 0.1, 0.5)
_PARTICIPANTS_A_BIN, _MOST_BINS = 10, 10


@dataclass(frozen=True)
class Findings:
    cohort: Cohort
    assessment: Assessment
    attributes: dict[str, np.ndarray]

    def evaluation(self, kept: np.ndarray, prevalence: float | None) -> Evaluation:
        """The model beside its baselines, on the `kept` participants."""
        endpoint, groups = self.cohort.endpoint.where(kept), self.cohort.groups[kept]
        judged = {name: self.assessment.held_out[name].where(kept) for name in TITLES}
        figures = {name: endpoint.figures(own, groups) for name, own in judged.items()}
        over_confounds, added = (
            endpoint.estimate(judged[name].scores, groups, judged["confounds"].scores)
            if endpoint.measurable
            else None
            for name in ("model", "both")
        )
        hits, rejections = (figures["model"].get(k) for k in ("sensitivity", "specificity"))
        confounds = self.assessment.folds[0].confounds
        return Evaluation(
            participants=np.bincount(endpoint.labels, minlength=len(endpoint.classes)).tolist(),
            independent_groups=len(set(groups)),
            figures=figures,
            over_confounds=over_confounds,
            added=added,
            roc={
                name: statistics.roc(own.scores[:, 0], endpoint.targets[:, 0])
                for name, own in judged.items()
                if hits and rejections
            },
            calibration=_calibration(endpoint, judged["model"]),
            predictive_values=[
                PredictiveValues(
                    prevalence=share,
                    positive=statistics.predictive_value(hits, rejections, share),
                    negative=statistics.predictive_value(rejections, hits, 1 - share),
                )
                for share in ([prevalence] if prevalence else _USUAL_PREVALENCES)
                if hits and rejections
            ],
            characteristics=characteristics(confounds, self.cohort.endpoint, kept),
        )

    @cached_property
    def folds(self) -> list[CohortFold]:
        """The last is the choice on all the folds."""
        return list(map(self._fold, self.assessment.folds, self.assessment.chosen, strict=True))

    @cached_property
    def nodes(self) -> list[CohortNodeResult]:
        return [self._node(name) for name in self.assessment.folds[0].nodes]

    def _fold(self, fold: OuterFold, chosen: ChosenDesign) -> CohortFold:
        last, labels, judged = fold.number == EXTERNAL, fold.endpoint.labels, chosen.fused.judged
        test = fold.train if last else fold.test
        endpoint = fold.endpoint.where(test)
        merit = endpoint.merit(judged.scores[test]) if endpoint.measurable else None
        losses = clip_losses(judged.log_probabilities, labels)
        return CohortFold(
            name="all" if last else self.cohort.partition.names[fold.number],
            participants=int(test.sum()),
            nodes=list(chosen.design.inputs),
            scenes=list(chosen.design.scenes),
            voters=[voter + 1 for voter in chosen.design.voters],
            fusion=chosen.design.fusion,
            threshold=float(1 / (1 + np.exp(-chosen.fused.threshold))),
            val_log_loss=fmean(losses[fold.train & (labels == n)].mean() for n in set(labels)),
            val_accuracy=np.mean((judged.predicted == labels)[fold.train]),
            balanced_accuracy=statistics.balanced_accuracy(judged.predicted[test], labels[test]),
            **{endpoint.measure: merit},
        )

    def _node(self, name: str) -> CohortNodeResult:
        cohort, folds = self.cohort, self.assessment.folds
        endpoint, inside = cohort.endpoint, ~cohort.partition.external
        scores = held_out_scores(folds, lambda fold: fold.pooled(name, fold.whole))[inside]
        found = CohortNodeResult(name=name, kind=folds[0].nodes[name].kind)
        if scores.shape[1] == endpoint.width:
            found.held_out = endpoint.where(inside).estimate(scores, cohort.groups[inside])
            found.above_chance = found.held_out.low > CHANCE[endpoint.measure]
            inner = fmean(
                endpoint.where(fold.train).merit(fold.pooled(name, fold.whole)[fold.train])
                for fold in folds[:-1]
            )
            found = found.model_copy(update={f"val_{endpoint.measure}": inner})
        if name in self.attributes:
            found.val_attribute_accuracy = self._attribute_accuracy(name, folds[:-1])
        return found

    def _attribute_accuracy(self, name: str, folds: Sequence[OuterFold]) -> float:
        answers, right = self.attributes[name], []
        for fold in folds:
            said = fold.windows.clip_sums(fold.window_scores(name)[0])[:, 0] > 0
            right.append(
                (said == answers)[fold.train[self.cohort.participant_of] & (answers >= 0)]
            )
        return float(np.concatenate(right).mean())


def _calibration(endpoint: Endpoint, judged: Judgements) -> Calibration | None:
    if not endpoint.measurable or len(endpoint.labels) < 2 * _PARTICIPANTS_A_BIN:
        return None
    predicted, observed, weights = endpoint.forecasts(judged)
    count = min(len(endpoint.labels) // _PARTICIPANTS_A_BIN, _MOST_BINS)
    points = [
        np.average([predicted[rows], observed[rows]], axis=1, weights=weights[rows]).round(4)
        for rows in np.array_split(np.argsort(predicted, kind="stable"), count)
    ]
    return Calibration(
        points=[(x, y) for x, y in points],
        squared_error=np.average((predicted - observed) ** 2, weights=weights),
    )
