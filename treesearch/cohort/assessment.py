"""From the nodes' out-of-sample scores to a study's result, beside the confound baseline."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.special import expit, log_expit

from treesearch.cohort.confounds import filled, participant_means
from treesearch.cohort.cross_fitting import CrossScores
from treesearch.cohort.designs import Design, Evidence, Fitted, choose
from treesearch.cohort.edges import edge_contributions
from treesearch.cohort.participants import FOLDS, Cohort
from treesearch.cohort.windowing import Windows
from treesearch.data.layout import Layout
from treesearch.evaluation import statistics
from treesearch.evaluation.outcomes import BASELINES, CLASSIFIERS, Outcomes
from treesearch.evaluation.significance import interval
from treesearch.model.cohort_model import CohortModel, CohortNode
from treesearch.model.preprocessing import skeleton_of
from treesearch.registry.reproduction import save_sample
from treesearch.search.context import Context
from treesearch.tracking.logged_results import log_cohort_parts
from treesearch.workspace.cohort_result import (
    CohortFold,
    CohortNodeResult,
    CohortResult,
    EdgeFigure,
    Permutations,
)
from treesearch.workspace.outputs import as_csv
from treesearch.workspace.record import Plan, SearchRecord

MOVEMENT = "outcome from networks"
PARTICIPANTS_FILE = "participants.csv"
_PLAIN = Design((), (), "logistic")
_SAMPLE_CLIPS = 6

Nodes = Mapping[str, CrossScores]


@dataclass(kw_only=True)
class Assessment:
    context: Context
    cohort: Cohort
    windows: Windows
    covariates: Mapping[str, np.ndarray]
    attributes: Mapping[str, np.ndarray]
    outcome_nodes: Collection[str]
    plan: Plan
    steps: int
    final: Fitted = field(init=False)

    def cross_validate(
        self,
        labellings: Sequence[np.ndarray],
        nodes: Sequence[Nodes],
        first_voter: CrossScores,
        record: SearchRecord,
    ) -> None:
        """The first labelling is the true one. The shuffled ones get the very same treatment."""
        clock, searches = self.context.clock, FOLDS * len(labellings) + 1
        self._allowance = (self.plan.ends["structures"] - clock.used) / searches
        self._designs = 0
        labels = labellings[0]
        evidence = [self._evidence(labels, nodes[0], fold) for fold in range(FOLDS)]
        chosen = [self._choose(own, f"fold{n + 1}") for n, own in enumerate(evidence)]
        self.final = self._choose(self._evidence(labels, nodes[0], None), "all")
        record.trees_scored = self._designs

        confounds = np.concatenate(list(self._confounds().values()), axis=1)
        others: list[dict[str, Fitted]] = []
        for fold, (own, fitted) in enumerate(zip(evidence, chosen, strict=True)):
            known, alone = filled(confounds, own.train), replace(_PLAIN, nodes=(MOVEMENT,))
            others.append(
                {
                    "model": fitted,
                    "confounds": own.fit_on(known, _PLAIN),
                    "both": own.fit_on(np.c_[known, fitted.log_odds], _PLAIN),
                    "flat": self._evidence(labels, {MOVEMENT: first_voter}, fold).fit(alone),
                    "flat_ensemble": own.fit(alone),
                }
            )
        self._odds = {name: self._held_out([o[name] for o in others]) for name in others[0]}
        self._folds = [
            self._described(f"fold{n + 1}", fitted, own.train, ~own.train)
            for n, (own, fitted) in enumerate(zip(evidence, chosen, strict=True))
        ]
        self._nodes = [self._node_result(name, evidence) for name in nodes[0]]
        self._shuffled_aucs = [
            self._shuffled_auc(number, shuffled, own)
            for number, (shuffled, own) in enumerate(zip(labellings, nodes, strict=True))
            if number
        ]
        log_cohort_parts(self.context.tracker, self._folds, self._nodes)

    def export(
        self, model: CohortModel, movement: CohortNode, body: Layout, results: Path
    ) -> None:
        """`body` is the layout that the networks of `movement` see."""
        cohort, windows, dataset = self.cohort, self.windows, self.cohort.dataset
        model.save(results / "model")
        rows = cohort.rows[np.argsort(dataset.frames[cohort.rows], kind="stable")[:_SAMPLE_CLIPS]]
        found = model.predict([dataset.keypoints(dataset.clips[row]) for row in rows])
        labels, chances = zip(*((p.label, p.probability) for p in found), strict=True)
        save_sample(results / "sample.npz", dataset, rows, np.array(labels), np.array(chances))

        skeleton = skeleton_of(dataset.layout, dataset.people)
        networks = [part.network(skeleton) for part in movement.networks]
        alike = [n for n in networks if n.architecture.graph == networks[0].architecture.graph]
        people = cohort.participant_of[windows.clip_of[windows.sample_rows]]
        contribution = edge_contributions(alike, windows.sample, cohort.labels[people])
        second = "other person" if dataset.people == 2 else "mirror image"
        self._edges = EdgeFigure(
            joints=list(body.joints),
            bones=list(body.bones),
            mirror=list(body.mirror),
            center=body.center,
            second_person=second if len(contribution) > len(body.joints) else "",
            contribution=contribution.astype(float).round(3).tolist(),
        )

    def result(self, results: Path, number: int) -> CohortResult:
        cohort, odds = self.cohort, self._odds
        truth = cohort.labels, cohort.groups
        outcomes = self._save_participants(results)
        figures = {n: statistics.figures(odds[n], *truth) for n in ("model", "confounds", "both")}
        tested, everyone = ("fused", *BASELINES), np.ones(len(cohort.labels), bool)
        as_good = sum(auc >= figures["model"].auc.value for auc in self._shuffled_aucs)
        count = len(self._shuffled_aucs)
        return CohortResult(
            number=number,
            folds=self._folds,
            final=self._described("all", self.final, everyone, everyone),
            participants=np.bincount(cohort.labels).tolist(),
            independent_groups=len(set(cohort.groups)),
            windows=len(self.windows.clip_of),
            size=self.plan.size,
            voters=self.plan.voters,
            steps=self.steps,
            figures=figures,
            confounds=list(self._confounds()),
            auc_over_confounds=statistics.auc_gain(odds["model"], odds["confounds"], *truth),
            auc_added=statistics.auc_gain(odds["both"], odds["confounds"], *truth),
            permutations=Permutations(
                count=count, p_value=(as_good + 1) / (count + 1), aucs=self._shuffled_aucs
            )
            if count
            else None,
            nodes=self._nodes,
            roc={name: statistics.roc(odds[name], cohort.labels) for name in figures},
            edges=self._edges,
            test={"hard": None, "oracle": None}
            | {name: float(outcomes.correct(name).mean()) for name in tested},
            intervals={name: interval(outcomes.correct(name)) for name in tested},
            val={
                "fused": float(np.mean([fold.val_accuracy for fold in self._folds])),
                "fused_log_loss": float(np.mean([fold.val_log_loss for fold in self._folds])),
            },
        )

    def _evidence(self, labels: np.ndarray, nodes: Nodes, outer: int | None) -> Evidence:
        cohort = self.cohort
        folds = cohort.folds[cohort.participant_of]
        return Evidence(
            cohort=cohort,
            labels=labels,
            train=cohort.folds != outer,
            scores={name: node.seen_from(outer, folds) for name, node in nodes.items()},
            window_counts=self.windows.counts,
            outcome_nodes=self.outcome_nodes,
        )

    def _choose(self, evidence: Evidence, name: str) -> Fitted:
        context, wanted = self.context, self.context.spec.study
        end = context.clock.used + self._allowance
        # Losses on the networks of a longer training would not compare.
        title = f"{name}/designs/{self.plan.voters}x{self.steps}"
        fitted, designs = choose(
            evidence,
            wanted.fusions,
            lambda first: context.study(title, first, startup_trials=10),
            wanted.trials,
            lambda: context.clock.used > end,
        )
        self._designs += designs
        return fitted

    def _shuffled_auc(self, number: int, labels: np.ndarray, nodes: Nodes) -> float:
        chosen = [
            self._choose(self._evidence(labels, nodes, fold), f"shuffle{number}/fold{fold + 1}")
            for fold in range(FOLDS)
        ]
        return statistics.auc(self._held_out(chosen), labels)

    def _held_out(self, by_fold: Sequence[Fitted]) -> np.ndarray:
        """Each participant's log-odds, from the fold that tests them."""
        return np.choose(self.cohort.folds, [fitted.log_odds for fitted in by_fold])

    def _confounds(self) -> dict[str, np.ndarray]:
        cohort = self.cohort
        seconds = cohort.dataset.frames[cohort.rows] / cohort.fps
        lengths = [np.bincount(cohort.participant_of, seconds), participant_means(cohort, seconds)]
        return dict(self.covariates) | {
            "body size": participant_means(cohort, self.windows.body),
            "clip length": np.log(np.stack(lengths, axis=1)),
        }

    def _described(
        self, name: str, fitted: Fitted, train: np.ndarray, test: np.ndarray
    ) -> CohortFold:
        labels, odds = self.cohort.labels, fitted.log_odds
        return CohortFold(
            name=name,
            participants=int(test.sum()),
            nodes=list(fitted.design.nodes),
            scenes=list(fitted.design.scenes),
            fusion=fitted.design.fusion,
            val_log_loss=fitted.losses.mean(),
            val_accuracy=np.mean((odds > 0)[train] == labels[train]),
            balanced_accuracy=statistics.balanced_accuracy(odds[test], labels[test]),
            auc=statistics.auc(odds[test], labels[test]),
        )

    def _node_result(self, name: str, evidence: Sequence[Evidence]) -> CohortNodeResult:
        auc = fmean(
            statistics.auc(e.pooled([name], ())[e.train, 0], e.labels[e.train]) for e in evidence
        )
        if name not in self.attributes:
            direct = name in self.outcome_nodes
            return CohortNodeResult(
                name=name, kind="outcome" if direct else "carried", val_auc=auc
            )
        answers, people = self.attributes[name], self.cohort.participant_of
        right = [
            ((e.scores[name] > 0) == answers)[e.train[people] & (answers >= 0)] for e in evidence
        ]
        return CohortNodeResult(
            name=name,
            kind="attribute",
            val_auc=auc,
            val_attribute_accuracy=np.concatenate(right).mean(),
        )

    def _save_participants(self, results: Path) -> Outcomes:
        """These files point at people, so they stay in the workspace."""
        cohort, odds = self.cohort, self._odds | {"fused": self._odds["model"]}
        rows = [
            {
                "subject": cohort.dataset.subjects[row],
                "label": cohort.classes[cohort.labels[person]],
                "fold": int(cohort.folds[person]) + 1,
            }
            | {
                name: round(float(expit(odds[name][person])), 4)
                for name in ("model", "confounds", "both")
            }
            for person, row in enumerate(cohort.first_rows)
        ]
        (results / PARTICIPANTS_FILE).write_text(as_csv(rows), encoding="utf-8")
        untested, signs = np.full(len(rows), -1), 2 * cohort.labels - 1
        outcomes = Outcomes(
            rows=cohort.first_rows,
            labels=cohort.labels,
            predicted=np.stack(
                [odds[n] > 0 if n in odds else untested for n in CLASSIFIERS], axis=1
            ),
            losses=-np.stack([log_expit(signs * odds[n]) for n in ("fused", *BASELINES)], axis=1),
            confidence=expit(np.abs(odds["fused"])),
        )
        for fold in range(FOLDS):
            outcomes.where(cohort.folds == fold).save(results, "test", fold)
        return outcomes
