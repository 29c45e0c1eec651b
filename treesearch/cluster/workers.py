"""Trains jobs on the cluster, each distinct one once. Any thread may ask."""

import math
import secrets
import statistics
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import as_completed, wait
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from search_spaces.spec import ResourcesSection
from trainables.actor import Meeting, WorkerTrainable
from trainables.backbones.custom import BackboneError, source_code
from trainables.job import Clips, Job
from trainables.orders import Message, Place
from trainables.trained import Report, Trained
from treesearch.cluster.autoscaling import (
    LONGEST_WITHOUT_MACHINES,
    NO_MACHINE,
    Demand,
    is_autoscaled,
)
from treesearch.cluster.capacity import (
    machines,
    may_have_other_machines,
    worker_count,
    worker_needs,
)
from treesearch.cluster.checks import without_unusable_gpus
from treesearch.cluster.network_store import NetworkStore
from treesearch.cluster.training_queue import TrainingRequest
from treesearch.cluster.tuner import QueueTuner
from treesearch.errors import TrainingFailedError, UserError, WorkersLostError
from treesearch.workspace.record import Ledger

_PROBE_SECONDS = 0.4
_RECOUNT_SECONDS = 2.0
_SMALLEST_BATCH = 2


class Workers:
    def __init__(
        self,
        clips: Clips,
        store: NetworkStore,
        ledger: Ledger,
        resources: ResourcesSection,
        scratch: Path,
        trainable: type[WorkerTrainable] = WorkerTrainable,
    ) -> None:
        resources = without_unusable_gpus(resources)
        self.needs = worker_needs(resources, machines(), clips.keypoints.nbytes)
        self.peak_bytes = 0
        """The most memory that a timed step has needed on a worker."""
        store = replace(store, shared=may_have_other_machines())
        self._resources, self._store, self._ledger = resources, store, ledger
        self._count, self._counted, self._last_manned = 0, -math.inf, time.monotonic()
        self.most_slots, self._useful = 0, sys.maxsize
        self._demand = Demand(self.needs) if is_autoscaled() else None
        self._tuner = QueueTuner(trainable, clips, store, self.needs, self._capacity, scratch)
        if self._demand:  # A machine that was let go between two stages would take minutes.
            self._tuner.queue.longest_idle = math.inf
        self._job_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._in_memory: WeakValueDictionary[str, Trained] = WeakValueDictionary()
        # Workers take seconds to start, which the driver can spend on other things.
        self._starts = [TrainingRequest(job=None, deadline=0) for _ in range(self.slots)]
        self._tuner.start(*self._starts)

    @property
    def slots(self) -> int:
        """How many trainings can run at once. With no machine left, one waits for a new one."""
        return max(self._capacity() - self._tuner.queue.blocked_slots, 1)

    def _capacity(self) -> int:
        if (now := time.monotonic()) - self._counted > _RECOUNT_SECONDS:
            self._count, self._counted = worker_count(self._resources, self.needs, machines()), now
            self.most_slots = max(self.most_slots, self._count)
            if self._demand and not self._tuner.queue.closed:
                self._demand.signal(max(min(self.most_slots, self._useful) - self._count, 0))
            if self._count:
                self._last_manned = now
            elif now - self._last_manned > LONGEST_WITHOUT_MACHINES:
                self.stop(UserError(NO_MACHINE))
        return max(min(self._count, self._useful + self._tuner.queue.blocked_slots), 1)

    def keep_only(self, count: int) -> None:
        """The rest of the search can use no more workers. An autoscaler takes back the others."""
        self._useful = count

    def train(
        self,
        job: Job,
        deadline: float,
        on_report: Callable[[Report], bool] | None = None,
        among: int = 1,
    ) -> Trained | None:
        """The job's network, from the store if it is there. None if `on_report` stopped it.

        A training that would pass `deadline`, on `time.monotonic`, takes fewer steps. One that
        runs out of memory takes twice the steps, on batches of half the size. A job with shards
        is spread over its share of the workers, as one `among` so many trainings at once.
        """
        key = job.key
        with self._job_locks[key]:
            if trained := self.stored(key):
                return trained
            message = self._run_spread(job, deadline, on_report, among)
            while message.cause == "memory" and (smaller := _with_half_the_batch(job)):
                job = smaller
                message = self._run_spread(job, deadline, on_report, among)
            if trained := self._store.collect(job.key, expected=message.finished):
                return self._noted(key, trained, reused=False)
            if message.finished:
                raise UserError(
                    f"A worker's network did not arrive in {self._store.files.name}. Every "
                    "machine must see the same storage: give --storage."
                )
            self._store.drop_checkpoint(job.key)
            if message.failure:
                raise TrainingFailedError(message.failure)
            return None

    def stored(self, job_key: str) -> Trained | None:
        filed_as = self._ledger.keys.get(job_key, job_key)
        trained = self._store.load(filed_as) or self._store.collect(job_key)
        return trained and self._noted(job_key, trained, reused=True)

    def add_pretrained(self, trained: Trained) -> None:
        """Let jobs start from a network that this search did not train."""
        self._store.put(trained)
        self._noted(trained.key, trained, reused=True)

    def step_seconds(self, job: Job) -> float:
        """What a step of the job takes with every worker busy; infinite if it does not fit."""
        wait([start.outcome for start in self._starts])
        probes = [_request(job, _PROBE_SECONDS, probe=True) for _ in range(self.slots)]
        self._tuner.queue.submit(*probes)
        messages = [_checked(probe.outcome.result()) for probe in probes]
        if any(m.cause == "memory" for m in messages) and (smaller := _with_half_the_batch(job)):
            return 2 * self.step_seconds(smaller)
        self.peak_bytes = max(self.peak_bytes, *(message.peak_bytes for message in messages))
        return statistics.median(math.inf if m.failure else m.step_seconds for m in messages)

    def stop(self, reason: Exception) -> None:
        """Make every training raise `reason`."""
        self._tuner.queue.refuse_all(reason)

    def close(self) -> None:
        self._tuner.close()
        if self._demand:
            self._demand.close()

    def _run_spread(
        self, job: Job, deadline: float, on_report: Callable[[Report], bool] | None, among: int
    ) -> Message:
        """After any failure it goes on from its checkpoint on half the workers. One worker alone
        tells the job's faults from a machine's."""
        size = job.recipe.shards
        while (size := min(size, self.slots // among)) > 1:
            if not (message := self._run_together(job, deadline, on_report, size)).failure:
                return message
            cause = message.failure.strip().rpartition("\n")[2]
            print(f"A training on {size} workers goes on with fewer: {cause}", file=sys.stderr)
            size //= 2
        return self._run(job, deadline, on_report)

    def _run_together(
        self, job: Job, deadline: float, on_report: Callable[[Report], bool] | None, size: int
    ) -> Message:
        """The first failure, unless the first worker has come to its end."""
        meeting = Meeting(name := secrets.token_hex(8))
        requests = [_request(job, deadline, None if rank else on_report) for rank in range(size)]
        for rank, request in enumerate(requests):
            request.place = Place(name, rank, size)
        self._tuner.queue.submit(*requests)
        verdict = None
        for outcome in as_completed([request.outcome for request in requests]):
            if (message := outcome.result()).failure:
                meeting.call_off()
                verdict = verdict or message
            elif outcome is requests[0].outcome:
                verdict = message
                break
        meeting.clear()
        self._ledger.busy_seconds += sum(request.busy_seconds for request in requests)
        assert verdict
        return verdict

    def _run(
        self, job: Job, deadline: float, on_report: Callable[[Report], bool] | None
    ) -> Message:
        for _ in range(2):
            request = _request(job, deadline, on_report)
            self._tuner.queue.submit(request)
            message = request.outcome.result()
            self._ledger.busy_seconds += request.busy_seconds
            if message.cause != "start" or not (start := self._in_memory.get(job.start or "")):
                break
            self._store.put(start)  # Its file has been damaged since it was read.
        return _checked(message)

    def _noted(self, job_key: str, trained: Trained, *, reused: bool) -> Trained:
        self._ledger.note(job_key, trained.key, reused=reused)
        return self._in_memory.setdefault(trained.key, trained)


def _request(
    job: Job,
    deadline: float,
    on_report: Callable[[Report], bool] | None = None,
    probe: bool = False,
) -> TrainingRequest:
    """Workers import a user's backbone on the driver's word, so it must be trusted here."""
    try:
        code = source_code(job.architecture.backbone) if job.architecture.is_custom else None
    except BackboneError as error:
        raise UserError(str(error)) from error
    folder = code.folder if code else None
    return TrainingRequest(
        job=job, deadline=deadline, on_report=on_report, probe=probe, backbone_folder=folder
    )


def _with_half_the_batch(job: Job) -> Job | None:
    half = job.recipe.batch_size // 2
    recipe = replace(job.recipe, batch_size=half, steps=2 * job.recipe.steps, cuts=())
    return replace(job, recipe=recipe) if half >= _SMALLEST_BATCH else None


def _checked(message: Message) -> Message:
    """Raise the failures that other trainings would meet too."""
    if message.cause == "storage":
        raise OSError(f"On a worker: {message.failure}")
    if message.cause == "backbone":
        raise UserError(f"On the worker {message.device}: {message.failure}")
    if message.cause in ("start", "bug"):
        raise WorkersLostError(f"On a worker: {message.failure}")
    return message
