"""The search for a tree of actions, fold by fold."""

from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from search_spaces.spec import Spec
from trainables.job import Clips, Job, digest
from treesearch.data.dataset import Dataset
from treesearch.data.dominance import DominanceView
from treesearch.errors import UserError
from treesearch.evaluation.body_parts import body_parts
from treesearch.evaluation.outcomes import load_outcomes, save_groups
from treesearch.evaluation.pooling import pooled
from treesearch.evaluation.reliance import reliances
from treesearch.search.context import Context, FoldContext
from treesearch.search.estimate import estimate_of
from treesearch.search.fold import Selected, repeat_fold, search_fold
from treesearch.search.fold_result import FinishedFold, finish_fold
from treesearch.search.frozen import frozen_folds
from treesearch.search.jobs import plain_job
from treesearch.search.overlap import HeldOut
from treesearch.search.planner import make_plan
from treesearch.search.preparation import Selection
from treesearch.search.ridge_fits import RidgeFitter
from treesearch.search.saving import save_probabilities, save_tree, tree_model
from treesearch.search.stages.selection import STACKERS
from treesearch.search.starting_point import StartingPoint
from treesearch.search.task import TaskFacts
from treesearch.search.taxonomy import Taxonomy
from treesearch.search.voters import network_operations
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord, TreePlan
from treesearch.workspace.result import Result
from treesearch.workspace.tree_result import TreeResult

# For stopping Ray and writing the report, and for fusing each test clip's votes on each class.
CLOSING_SECONDS, _VOTE_SECONDS = 5.0, 2e-6
PROBE_STEPS = 200
# The fit on all the data gets this share of one fold's time.
_LAST_FIT_SHARE = 0.3
# No trial begins without its fold's ridge model, so the plan is for the time after it. Steps are
# timed once later folds' have left them the cores too, unless that takes this share.
_RIDGE_PATIENCE = 0.15
_TOLERATED_OVERRUN = 0.05
# Finding what the nodes rely on takes at most this share of a search's time, and these seconds.
_EXPLAINING_SHARE, _MOST_EXPLAINING_SECONDS = 0.01, 120.0


class TreeSearch:
    def __init__(self, dataset: Dataset, spec: Spec, workspace: Workspace) -> None:
        if spec.task == "dominance":  # Its descriptors do not flip when the people are swapped.
            spec = spec.model_copy(
                update={"encoders": spec.encoders.model_copy(update={"ridge": False})}
            )
        seen = DominanceView(dataset) if spec.task == "dominance" else dataset
        self.selection = selection = Selection.of(seen, spec.protocol, spec.classes)
        _check_stackers(spec, selection)
        start = StartingPoint.of(spec, HeldOut.of(seen, selection.protocol.folds), workspace)
        self.dataset, self._pretrained, self._spec = dataset, start.pretrained, start.spec
        self._body = start.pretrained.body if start.pretrained else None
        self._taxonomy = Taxonomy.of(selection.classes, spec)
        self._frozen = frozen_folds(spec, selection.classes)
        self._fits_on_all = spec.final_fit or len(selection.protocol.folds) > 1
        self._ridges: RidgeFitter | None = None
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
                **start.settings,
                "frozen": spec.frozen
                and digest([f.model_dump(mode="json") for f in self._frozen]),
            },
        )

    def prepared(self, dry_run: bool = False) -> Clips:
        """Also begins to fit the ridge models, which need no worker."""
        clips, self._subsets = self.selection.prepared()
        if dry_run or not self._spec.encoders.ridge:
            return clips
        self._ridges = RidgeFitter(
            clips, self.selection, self._subsets, self._spec, self._fits_on_all
        )
        return self._ridges.with_guesses(clips)

    def estimate(self, context: Context, record: SearchRecord) -> dict[str, Any]:
        self._contexts = self.fold_contexts(context)
        plan = self._plan(0, record)
        return estimate_of(
            plan, self._spec, context.clock.used, context.workers.slots, self.facts.folds
        )

    def run(self, context: Context, record: SearchRecord, results: Path) -> None:
        self._contexts = self.fold_contexts(context)
        count = len(self._contexts)
        for number, own in list(enumerate(self._contexts))[len(record.folds) :]:
            title, plan = f"fold {number + 1}/{count}, " if count > 1 else "", None
            if self._frozen:
                frozen = self._frozen[number if len(self._frozen) == count else -1]
                selected = repeat_fold(own, frozen, title)
            else:
                # The plan of a record of format 1 is no `TreePlan`, and is made anew.
                kept = record.plan if isinstance(record.plan, TreePlan) else None
                plan = record.plan = kept or self._plan(number, record)
                selected = search_fold(own, plan, title)
            fold = finish_fold(own, selected, plan, self.selection.rows)
            fold.val.save(results, "val", number)
            fold.test.save(results, "test", number)
            table, test = results / f"test-{number + 1}.csv", fold.test
            save_probabilities(
                table, self.selection, test.rows, test.predicted[:, 0], fold.probabilities
            )
            if number == count - 1:
                self._explain(fold)
                self._save_model(selected, fold, record, results)
            record.folds, record.plan = [*record.folds, fold.result], None
        self._seconds = context.clock.used

    def result(self, record: SearchRecord, results: Path, number: int) -> TreeResult:
        val, test = (load_outcomes(results, part, len(record.folds)) for part in ("val", "test"))
        record.trees_scored = sum(fold.trees_scored for fold in record.folds)
        groups = self.selection.groups[np.searchsorted(self.selection.rows, test.rows)]
        save_groups(results, groups)
        result = pooled(record.folds, self.selection.classes, val, test, number, groups)
        late = self._seconds + CLOSING_SECONDS - record.budget
        result.overrun = late if late > _TOLERATED_OVERRUN * record.budget else 0.0
        result.final_fit = self._fits_on_all
        return result

    @staticmethod
    def report(record: SearchRecord, result: Result, results: Path) -> str:
        # Imported here, since Matplotlib would delay the start of a search.
        from treesearch.search.reporting import tree_report

        return tree_report(record, result, results)

    def fold_contexts(self, context: Context) -> list[FoldContext]:
        shared: dict[str, Any] = vars(context) | {
            "spec": self._spec,
            "pretrained": self._pretrained,
            "taxonomy": self._taxonomy,
            "groups": self.selection.groups,
        }
        if self._pretrained:
            context.workers.add_pretrained(self._pretrained.trained)
        return [
            FoldContext(
                **shared,
                name=fold.name,
                subsets=self._subsets[number],
                ridge=self._ridges.folds[number] if self._ridges else None,
                is_last=fold is self.selection.protocol.folds[-1],
            )
            for number, fold in enumerate(self.selection.protocol.folds)
        ]

    def _end(self, record: SearchRecord) -> float:
        last = self._contexts[-1].workload
        closing = CLOSING_SECONDS + _explaining_seconds(record.budget)
        return record.budget - closing - _VOTE_SECONDS * last.test * last.classes

    def _probe(self, size: str) -> Job:
        return plain_job(self._contexts[0], self._spec.network.sizes[size], PROBE_STEPS)

    def _step_seconds(self, size: str) -> float:
        return self._contexts[0].workers.step_seconds(self._probe(size))

    def _clip_work(self, size: str) -> int:
        return network_operations(self._probe(size).architecture, self._contexts[0].clips.skeleton)

    def _plan(self, number: int, record: SearchRecord) -> TreePlan:
        context, folds = self._contexts[number], len(self._contexts)
        if self._ridges:
            self._ridges.wait(number, _RIDGE_PATIENCE * record.budget - context.clock.used)
        return make_plan(
            self._spec,
            context.workload,
            clock=context.clock,
            end=self._end(record),
            shares=folds - number + _LAST_FIT_SHARE * self._fits_on_all,
            slots=context.workers.slots,
            step_seconds=self._pace,
            clip_work=None if "GPU" in context.workers.needs else self._clip_work,
        )

    def _explain(self, fold: FinishedFold) -> None:
        """The model that was tested, on the clips that tested it. Nothing is chosen after this."""
        clock, dataset = self._contexts[-1].clock, self.selection.dataset
        end = clock.used + _explaining_seconds(clock.used)
        model = tree_model(fold.refitted, dataset, self._taxonomy, self._body)
        found = reliances(
            model,
            fold.test.labels,
            lambda place: dataset.keypoints(dataset.clips[fold.test.rows[place]]),
            lambda: clock.used > end,
        )
        fold.result.body_parts = body_parts(model.layout)
        for node, split in zip(fold.result.nodes, model.tree.splits(), strict=True):
            node.reliance = found.get(split)

    def _save_model(
        self, selected: Selected, fold: FinishedFold, record: SearchRecord, results: Path
    ) -> None:
        context, choice = self._contexts[-1], fold.refitted
        train = context.subsets.everything if self._fits_on_all else context.subsets.train_and_val
        if self._fits_on_all:
            context.progress.stage("fit on all the data", new_fold=True)
            choice = selected.refit(choice, train, self._end(record))
        save_tree(
            choice,
            self.selection,
            self._taxonomy,
            results,
            trained_on=context.clips.subsets[train],
            scored=context.clips.subsets[context.subsets.test],
            body=self._body,
            swapped=self._spec.recipe.swap_people,
        )


def _explaining_seconds(searching: float) -> float:
    return min(_EXPLAINING_SHARE * searching, _MOST_EXPLAINING_SECONDS)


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
