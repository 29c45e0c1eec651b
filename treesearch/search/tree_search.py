"""The search for a tree of actions, fold by fold."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from search_spaces.spec import Spec
from trainables.job import Clips, digest
from treesearch.data.dataset import Dataset
from treesearch.data.dominance import DominanceView
from treesearch.errors import UserError
from treesearch.evaluation.outcomes import load_outcomes
from treesearch.search.context import Context, FoldContext
from treesearch.search.fold import search_fold
from treesearch.search.fold_result import pooled
from treesearch.search.jobs import plain_job
from treesearch.search.planner import make_plan
from treesearch.search.preparation import Selection, Subsets
from treesearch.search.saving import export
from treesearch.search.stages.refit import Refit
from treesearch.search.stages.selection import STACKERS, Choice
from treesearch.search.task import TaskFacts
from treesearch.search.taxonomy import Taxonomy
from treesearch.search.transfer import load_pretrained
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord, TreePlan
from treesearch.workspace.result import Result
from treesearch.workspace.tree_result import TreeResult

# For stopping Ray and writing the report, and for fusing each test clip's votes on each class.
CLOSING_SECONDS, _VOTE_SECONDS = 5.0, 2e-6
# With several folds, the fit on all the data gets this share of one fold's time.
_LAST_FIT_SHARE = 0.3
PROBE_STEPS = 200


class TreeSearch:
    def __init__(self, dataset: Dataset, spec: Spec, workspace: Workspace) -> None:
        start = spec.network.start
        pretrained = (
            load_pretrained(start, dataset.layout, workspace).for_fine_tuning(dataset.people)
            if start
            else None
        )
        self.dataset, self._pretrained, self._spec = (
            dataset,
            pretrained,
            pretrained.sizing(spec) if pretrained else spec,
        )
        seen = DominanceView(dataset) if spec.task == "dominance" else dataset
        self._selection = selection = Selection.of(seen, spec.protocol, spec.classes)
        _check_stackers(spec, selection)
        self._taxonomy = Taxonomy.of(selection.classes, spec)
        self._subsets: Sequence[Subsets] = ()
        self._pace = cache(self._step_seconds)
        self._contexts: list[FoldContext] = []
        attributes = self._taxonomy.attributes
        self.facts = TaskFacts(
            protocol=selection.protocol.name,
            split_digest=selection.split_digest,
            note=selection.protocol.note,
            classes=selection.classes,
            clips=len(selection.rows),
            folds=len(selection.protocol.folds),
            # The table's content stands for its path, which must not reach MLflow.
            settings={
                "attributes": digest(asdict(attributes))[:12] if attributes.values else None,
                "network.start": pretrained and pretrained.reference(str(start)),
            },
        )

    def prepared(self) -> Clips:
        clips, self._subsets = self._selection.prepared()
        return clips

    def estimate(self, context: Context, record: SearchRecord) -> dict[str, Any]:
        self._enter(context)
        plan = self._plan(0, record)
        seconds = plan.ends["encoders"] - context.clock.used
        trials = context.workers.slots * max(1, round(seconds / plan.trial_seconds))
        return {
            "size": plan.size,
            "step_seconds": plan.step_seconds,
            "trials": self.facts.folds * min(trials, self._spec.encoders.trials or trials),
            "steps_per_trial": min(plan.trial_steps, plan.most_steps),
        }

    def run(self, context: Context, record: SearchRecord, results: Path) -> None:
        self._enter(context)
        several = len(self._contexts) > 1
        for number, own in list(enumerate(self._contexts))[len(record.folds) :]:
            kept = record.plan if isinstance(record.plan, TreePlan) else None
            plan = record.plan = kept or self._plan(number, record)
            title = f"fold {number + 1}/{len(self._contexts)}, " if several else ""
            fold = search_fold(own, plan, self._selection.rows, title)
            fold.val.save(results, "val", number)
            fold.test.save(results, "test", number)
            if own is self._contexts[-1]:
                choice = (
                    self._fit_on_all(plan, fold.refitted, record) if several else fold.refitted
                )
                scored = own.clips.subsets[own.subsets.test]
                body = self._pretrained.body if self._pretrained else None
                export(choice.candidate, scored, self._selection, self._taxonomy, results, body)
            record.folds, record.plan = [*record.folds, fold.result], None

    def result(self, record: SearchRecord, results: Path, number: int) -> TreeResult:
        val, test = (load_outcomes(results, part, len(record.folds)) for part in ("val", "test"))
        record.trees_scored = sum(fold.trees_scored for fold in record.folds)
        return pooled(record.folds, val, test, number)

    @staticmethod
    def report(record: SearchRecord, result: Result, results: Path) -> str:
        # Imported here, since Matplotlib would delay the start of a search.
        from treesearch.search.reporting import tree_report

        return tree_report(record, result, results)

    def _enter(self, context: Context) -> None:
        shared: dict[str, Any] = vars(context) | {
            "spec": self._spec,
            "pretrained": self._pretrained,
        }
        if self._pretrained:
            context.workers.add_pretrained(self._pretrained.trained)
        self._contexts = [
            FoldContext(**shared, name=fold.name, taxonomy=self._taxonomy, subsets=subsets)
            for fold, subsets in zip(self._selection.protocol.folds, self._subsets, strict=True)
        ]

    def _end(self, record: SearchRecord) -> float:
        last = self._contexts[-1].workload
        return record.budget - CLOSING_SECONDS - _VOTE_SECONDS * last.test * last.classes

    def _step_seconds(self, size: str) -> float:
        first = self._contexts[0]
        job = plain_job(first, self._spec.network.sizes[size], PROBE_STEPS)
        return first.workers.step_seconds(job)

    def _plan(self, number: int, record: SearchRecord) -> TreePlan:
        context, folds = self._contexts[number], len(self._contexts)
        return make_plan(
            self._spec,
            context.workload,
            clock=context.clock,
            end=self._end(record),
            shares=folds - number + _LAST_FIT_SHARE * (folds > 1),
            slots=context.workers.slots,
            step_seconds=self._pace,
        )

    def _fit_on_all(self, plan: TreePlan, choice: Choice, record: SearchRecord) -> Choice:
        context = self._contexts[-1]
        context.progress.stage("fit on all the data", new_fold=True)
        train, score = context.subsets.everything, context.subsets.test
        refit = Refit(context=context, plan=plan, train=train, score=score, end=self._end(record))
        return refit.of(replace(choice, ensemble=[]))


def _check_stackers(spec: Spec, selection: Selection) -> None:
    """A stacker learns the classes from validation clips alone, and is cross-fitted on them."""
    if not (stackers := [method for method in spec.fusion.methods if method in STACKERS]):
        return
    for fold in selection.protocol.folds:
        labels = selection.labels[np.searchsorted(selection.rows, fold.val)]
        counts = np.bincount(labels, minlength=len(selection.classes))
        if counts.min() < 2:
            raise UserError(
                f"fusion.methods: {stackers[0]} needs 2 validation clips of every class, and "
                f"{selection.classes[counts.argmin()]!r} has {counts.min()}. Use vote or soft."
            )
