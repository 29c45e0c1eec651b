"""Runs a search from where its record stands to its result."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache

import optuna

from search_spaces.spec import Spec
from search_spaces.studies import open_storage, requeue_running
from treesearch.cluster.embedded import running_ray
from treesearch.cluster.store import NetworkStore
from treesearch.cluster.workers import Workers
from treesearch.reporting import write_report
from treesearch.searching.budget import Clock
from treesearch.searching.choice import Choice
from treesearch.searching.context import FoldContext
from treesearch.searching.evaluation import pooled
from treesearch.searching.export import export
from treesearch.searching.fold import search_fold
from treesearch.searching.jobs import plain_job
from treesearch.searching.outcomes import load_outcomes
from treesearch.searching.planning import make_plan
from treesearch.searching.preparation import Selection
from treesearch.searching.progress import Progress
from treesearch.searching.record import Plan, SearchFolder, SearchRecord
from treesearch.searching.refit import Refit
from treesearch.searching.taxonomy import Taxonomy
from treesearch.tracking.results import log_result
from treesearch.tracking.tracker import Tracker
from treesearch.workspace import Workspace

# For stopping Ray and writing the report, and for fusing each test clip's votes on each class.
_CLOSING_SECONDS, _VOTE_SECONDS = 5.0, 2e-6
# With several folds, the fit on all the data gets this share of one fold's time.
_LAST_FIT_SHARE = 0.3
_PROBE_STEPS = 200


class Driver:
    def __init__(
        self,
        workspace: Workspace,
        folder: SearchFolder,
        record: SearchRecord,
        spec: Spec,
        selection: Selection,
        taxonomy: Taxonomy,
        clock: Clock,
    ) -> None:
        self._workspace, self._folder, self._record = workspace, folder, record
        self._spec, self._selection, self._taxonomy, self._clock = spec, selection, taxonomy, clock
        self._number = record.result.number + 1 if record.result else 1
        self._results = folder.results(self._number)

    def run(self) -> None:
        try:
            self._run()
        finally:
            self._save()

    def _run(self) -> None:
        record = self._record
        with (
            Progress(self._clock, record.budget, self._save) as progress,
            self._tracked() as tracker,
        ):
            with ExitStack() as stack:
                storage = stack.enter_context(self._studies())
                scratch = stack.enter_context(running_ray())
                clips, folds = self._selection.prepared()
                store = NetworkStore.create(self._workspace.networks, self._folder.checkpoints)
                workers = Workers(clips, store, record.ledger, self._spec.resources, scratch)
                stack.enter_context(closing(workers))
                # The keypoints are in Ray's object store now, and one copy is enough.
                clips = replace(clips, keypoints=clips.keypoints[:0].copy())
                self._search_folds(
                    [
                        FoldContext(
                            name=fold.name,
                            spec=self._spec,
                            taxonomy=self._taxonomy,
                            clips=clips,
                            subsets=subsets,
                            workers=workers,
                            storage=storage,
                            tracker=tracker,
                            progress=progress,
                            clock=self._clock,
                        )
                        for fold, subsets in zip(
                            self._selection.protocol.folds, folds, strict=True
                        )
                    ]
                )
            val, test = (
                load_outcomes(self._results, p, len(record.folds)) for p in ("val", "test")
            )
            result = pooled(record.folds, val, test, self._number)
            record.trees_scored = sum(fold.trees_scored for fold in record.folds)
            log_result(tracker.parent, record, result)
            tracker.parent.log_text(write_report(self._folder, record, result), "report.html")
            tracker.flush()
            record.result, record.folds, record.state = result, [], "finished"

    def _search_folds(self, contexts: list[FoldContext]) -> None:
        record, several = self._record, len(contexts) > 1
        last = contexts[-1].workload
        end = record.budget - _CLOSING_SECONDS - _VOTE_SECONDS * last.test * last.classes

        @cache
        def step_seconds(size: str) -> float:
            job = plain_job(contexts[0], self._spec.network.sizes[size], _PROBE_STEPS)
            return contexts[0].workers.step_seconds(job)

        self._results.mkdir(exist_ok=True)
        for number, context in list(enumerate(contexts))[len(record.folds) :]:
            shares = len(contexts) - number + _LAST_FIT_SHARE * several
            plan = record.plan = record.plan or make_plan(
                self._spec,
                context.workload,
                clock=self._clock,
                end=end,
                shares=shares,
                slots=context.workers.slots,
                step_seconds=step_seconds,
            )
            title = f"fold {number + 1}/{len(contexts)}, " if several else ""
            fold = search_fold(context, plan, self._selection.rows, title)
            fold.val.save(self._results, "val", number)
            fold.test.save(self._results, "test", number)
            if context is contexts[-1]:
                self._export(context, plan, fold.refitted, end if several else None)
            record.folds, record.plan = [*record.folds, fold.result], None

    def _export(self, context: FoldContext, plan: Plan, choice: Choice, end: float | None) -> None:
        """Save the last fold's tree; with an `end`, after one more fit on all the data."""
        scored = context.subsets.test
        if end is not None:
            context.progress.stage("fit on all the data", new_fold=True)
            everything = context.subsets.everything
            refit = Refit(context=context, plan=plan, train=everything, score=scored, end=end)
            choice = refit.of(replace(choice, ensemble=[]))
        rows = context.clips.subsets[scored]
        export(choice.candidate, rows, self._selection, self._taxonomy, self._results)

    def _save(self, progress: str = "") -> None:
        self._record.seconds, self._record.progress = self._clock.used, progress
        self._folder.write(self._record)

    @contextmanager
    def _tracked(self) -> Iterator[Tracker]:
        """However the search ends, its record and its runs say so."""
        tracker = Tracker(self._record, self._workspace)
        try:
            yield tracker
        except BaseException as error:
            self._record.state = "failed" if isinstance(error, Exception) else "interrupted"
            advice = f"Run the command again with --name {self._record.name} to resume it."
            print(f"The search has stopped. {advice}", file=sys.stderr)
            raise
        finally:
            tracker.close(self._record.state)

    @contextmanager
    def _studies(self) -> Iterator[optuna.storages.BaseStorage]:
        storage = open_storage(self._folder.journal)
        try:
            yield storage
        finally:
            for name in optuna.get_all_study_names(storage):
                requeue_running(optuna.load_study(study_name=name, storage=storage))
