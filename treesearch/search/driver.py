"""Gives a task its cluster, studies and tracking, and keeps its record whatever happens."""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import optuna
from sqlalchemy.exc import SQLAlchemyError

from search_spaces.studies import open_storage, requeue_running
from trainables.job import Clips
from treesearch.cluster.autoscaling import grown
from treesearch.cluster.checks import check_machines
from treesearch.cluster.connection import connected_ray
from treesearch.cluster.network_store import NetworkStore
from treesearch.cluster.workers import Workers
from treesearch.errors import UserError
from treesearch.search.assumed_gpus import ASSUMPTION, AssumedGpus
from treesearch.search.budget import Clock
from treesearch.search.context import Context
from treesearch.search.progress import Progress
from treesearch.search.search_request import SearchRequest
from treesearch.search.task import Task
from treesearch.tracking.logged_results import log_result
from treesearch.tracking.tracker import Tracker
from treesearch.workspace import Workspace
from treesearch.workspace.config import without_secrets
from treesearch.workspace.outputs import write_output
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import REPORT, SearchFolder

_OUTAGE_SECONDS = 180.0
# A plan is made for the machines that are there, so those on their way are worth a wait.
_GROWTH_SHARE, _LONGEST_GROWTH_SECONDS = 0.05, 600.0


class Driver:
    def __init__(
        self, request: SearchRequest, task: Task, record: SearchRecord, clock: Clock
    ) -> None:
        self._spec, self._folder = request.spec, request.folder
        self._task, self._record, self._clock = task, record, clock
        self._workspace = request.folder.workspace
        self._store = NetworkStore(self._folder.files, self._folder.checkpoints)
        self._workers: Workers | None = None
        self._saved = time.monotonic()
        self._data_bytes = 0

    def run(self) -> None:
        record = self._record
        number = record.result.number + 1 if record.result else 1
        results = self._folder.results(number)
        with (
            self._tracked() as tracker,
            Progress(self._clock, record.budget, self._keep_saved) as progress,
        ):
            with self._context(tracker, progress) as context:
                results.mkdir(exist_ok=True)
                self._task.run(context, record, results)
            result = self._task.result(record, results, number)
            log_result(tracker.parent, record, result)
            html = self._task.report(record, result, results)
            write_output(results / REPORT, html)
            tracker.parent.log_text(html, REPORT)
            record.result, record.folds, record.state = result, [], "finished"

    def estimate(self, gpus: int | None = None) -> dict[str, Any]:
        """Check the cluster and time some steps on it, or assume so many GPUs. Nothing is kept."""
        with tempfile.TemporaryDirectory() as scratch:
            self._folder = SearchFolder(Workspace(Path(scratch), tracked=False), self._folder.name)
            self._workspace = replace(self._workspace, optuna_url=None)
            tracker = Tracker(self._record, self._folder)
            progress = Progress(self._clock, self._record.budget, lambda _: None)
            with self._context(tracker, progress, dry_run=True, gpus=gpus) as context:
                bought = self._task.estimate(context, self._record)
                return bought | {
                    "assumption": ASSUMPTION if gpus else "",
                    "budget": self._record.budget,
                    "workers": context.workers.slots,
                    "worker_resources": context.workers.needs,
                    "worker_bytes": context.workers.peak_bytes,
                    "data_bytes": self._data_bytes,
                }

    @contextmanager
    def _context(
        self, tracker: Tracker, progress: Progress, dry_run: bool = False, gpus: int | None = None
    ) -> Iterator[Context]:
        with ExitStack() as stack:
            tracker.check_server()
            storage = stack.enter_context(self._studies())
            clips = self._task.prepared(dry_run)
            workers = (
                cast(Workers, AssumedGpus(gpus, clips.skeleton))
                if gpus
                else stack.enter_context(self._started_workers(clips, dry_run))
            )
            # The keypoints are in Ray's object store now, and one copy is enough.
            self._data_bytes = clips.keypoints.nbytes
            clips = replace(clips, keypoints=clips.keypoints[:0].copy())
            yield Context(
                search_id=self._record.id,
                spec=self._spec,
                clips=clips,
                workers=workers,
                storage=storage,
                tracker=tracker,
                progress=progress,
                clock=self._clock,
            )

    @contextmanager
    def _started_workers(self, clips: Clips, dry_run: bool) -> Iterator[Workers]:
        address, ledger = self._workspace.address, self._record.ledger
        with connected_ray(address) as scratch:
            patience = min(_GROWTH_SHARE * self._record.budget, _LONGEST_GROWTH_SECONDS)
            wanted = self._spec.resources.model_copy(update={"workers": 1} if dry_run else {})
            with grown(wanted, clips.keypoints.nbytes, patience) if address else nullcontext():
                if address:
                    check_machines(self._store.files, self._store.checkpoints)
                workers = Workers(clips, self._store, ledger, self._spec.resources, scratch)
            with closing(workers):
                try:
                    self._workers = workers
                    yield workers
                finally:
                    self._workers = None

    def _save(self, progress: str = "") -> None:
        record, used = self._record, self._clock.used
        record.workers = self._workers.most_slots if self._workers else record.workers
        record.seconds, record.progress = used, progress
        self._folder.write(record)
        self._saved = time.monotonic()

    def _keep_saved(self, progress: str) -> None:
        """A search that cannot save stops, unless its storage may soon be back."""
        try:
            self._save(progress)
        except (OSError, UserError) as error:
            brief = time.monotonic() - self._saved < _OUTAGE_SECONDS
            if self._workers and not (brief and self._store.may_pass(error)):
                self._workers.stop(error)

    @contextmanager
    def _tracked(self) -> Iterator[Tracker]:
        """However the search ends, its record and its runs say so."""
        self._save()
        tracker = Tracker(self._record, self._folder)
        try:
            yield tracker
        except BaseException as error:
            self._record.state = "failed" if isinstance(error, Exception) else "interrupted"
            advice = "Run it again under that name to resume it."
            print(f"The search {self._record.name} has stopped. {advice}", file=sys.stderr)
            with suppress(OSError):
                tracker.close(self._record.state)
            with suppress(OSError, UserError):
                self._save()
            raise
        tracker.close(self._record.state)
        self._save()

    @contextmanager
    def _studies(self) -> Iterator[optuna.storages.BaseStorage]:
        url = self._workspace.optuna_url
        try:
            storage = open_storage(url or self._folder.journal)
        except (SQLAlchemyError, ImportError) as error:
            cause = without_secrets(str(error)).partition("\n")[0]
            if isinstance(error, ImportError):
                cause = "Install its driver: skeleton-treesearch[cluster] has PostgreSQL's."
            raise UserError(f"optuna_url: the database cannot be used. {cause}") from None
        try:
            yield storage
        finally:
            for name in optuna.get_all_study_names(storage):
                if name.startswith(self._record.id):
                    requeue_running(optuna.load_study(study_name=name, storage=storage))
