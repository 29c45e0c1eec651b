"""Trains jobs on the cluster, each distinct one once. Any thread may ask."""

import math
import statistics
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import psutil
import ray

from search_spaces.spec import ResourcesSection
from trainables.job import Clips, Job
from trainables.trained import Report, Trained
from treesearch.cluster.store import NetworkStore
from treesearch.cluster.tuner import QueueTuner, Ticket
from treesearch.errors import UserError
from treesearch.searching.record import Ledger

_PROBE_SECONDS = 0.4
_WORKER_BYTES = 2**30


class TrainingFailedError(RuntimeError):
    """This one training diverged or ran out of memory. Others may still work."""


class Workers:
    def __init__(
        self,
        clips: Clips,
        store: NetworkStore,
        ledger: Ledger,
        resources: ResourcesSection,
        scratch: Path,
    ) -> None:
        each, self.slots = share_out(resources, ray.cluster_resources())
        self._store = store
        self._ledger = ledger
        self._tuner = QueueTuner(clips, store, each, self.slots, scratch)
        self._job_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def train(
        self, job: Job, deadline: float, on_report: Callable[[Report], bool] | None = None
    ) -> Trained | None:
        """The job's network, from the store if it is there. None if `on_report` stopped it.

        A training that would pass `deadline`, on `time.monotonic`, takes fewer steps.
        """
        key = job.key
        with self._job_locks[key]:
            if trained := self.stored(key):
                return trained
            ticket = Ticket(job=job, deadline=deadline, on_report=on_report)
            self._tuner.submit(ticket)
            message = ticket.outcome.result()
            if trained := self._store.collect(key):
                self._ledger.note(key, trained.key, reused=False)
                return trained
            self._store.drop_checkpoint(key)
            if message.failure:
                raise TrainingFailedError(message.failure)
            return None

    def stored(self, job_key: str) -> Trained | None:
        filed_as = self._ledger.keys.get(job_key, job_key)
        trained = self._store.load(filed_as) or self._store.collect(job_key)
        if trained:
            self._ledger.note(job_key, trained.key, reused=True)
        return trained

    def step_seconds(self, job: Job) -> float:
        """What a step of the job takes with every worker busy; infinite if it does not fit."""
        tickets = [Ticket(job=job, deadline=_PROBE_SECONDS, probe=True) for _ in range(self.slots)]
        self._tuner.submit(*tickets)
        messages = [ticket.outcome.result() for ticket in tickets]
        return statistics.median(math.inf if m.failure else m.step_seconds for m in messages)

    def close(self) -> None:
        self._tuner.close()


def share_out(wanted: ResourcesSection, cluster: dict[str, float]) -> tuple[dict[str, float], int]:
    """The resources of one worker, and how many workers to run."""
    gpus = min(1.0, cluster.get("GPU", 0)) if wanted.gpus is None else wanted.gpus
    each = {name: amount for name, amount in (("CPU", wanted.cpus), ("GPU", gpus)) if amount}
    fitting = min(int(cluster.get(name, 0) / amount + 1e-6) for name, amount in each.items())
    if not fitting:
        raise UserError(
            f"A worker needs {wanted.cpus} CPUs and {gpus:g} GPUs, but Ray has "
            f"{cluster.get('CPU', 0):g} and {cluster.get('GPU', 0):g}. "
            "Lower resources.cpus or resources.gpus."
        )
    by_memory = max(1, int(cluster.get("memory", psutil.virtual_memory().total)) // _WORKER_BYTES)
    return each, min(fitting, wanted.workers or by_memory)
