"""The trainings that wait for a worker, and what becomes of those under way."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from trainables.job import Job
from trainables.orders import Message, Order, Place
from trainables.trained import Report
from treesearch.errors import UserError

_ATTEMPTS = 3
# A trial that has sent nothing for this long may be waiting for resources that others hold.
_SILENT_SECONDS = 45.0
# An actor that has been idle this long gives its resources back.
_LONGEST_IDLE_SECONDS = 120.0


@dataclass(eq=False, kw_only=True)
class TrainingRequest:
    job: Job | None
    deadline: float
    """On `time.monotonic`. For a probe, the seconds that it may take."""
    on_report: Callable[[Report], bool] | None = None
    """Called in Tune's thread. Returning False stops the training."""
    probe: bool = False
    backbone_folder: Path | None = None
    place: Place | None = None
    """With one, it is not tried again, since its peers would have to be too."""
    attempts: int = 0
    """Since the last checkpoint."""
    busy_seconds: float = 0.0
    changed: float = 0.0
    """When it was last given to a trial, or settled."""
    outcome: Future[Message] = field(default_factory=Future)
    """The last message, which is neither finished nor failed if the training was stopped."""


class TrainingQueue:
    """Any thread may submit. Tune's thread calls the methods that take a trial's id."""

    def __init__(self, slots: Callable[[], int], resources_awaited: Callable[[], bool]) -> None:
        """At most `slots()` trials run at once. `resources_awaited()` is whether any trial still
        waits for the cluster to give it its resources."""
        self._slots, self._resources_awaited = slots, resources_awaited
        self.longest_idle = _LONGEST_IDLE_SECONDS
        self._lock = threading.Lock()
        self._waiting: deque[TrainingRequest] = deque()
        self._trials: dict[str, TrainingRequest] = {}
        self._faulty: dict[str, Message] = {}
        self._suspects: frozenset[str] = frozenset()
        self._refusal: BaseException | None = None
        self._last_start = 0.0
        self._has_surplus_actor = False

    @property
    def closed(self) -> bool:
        return self._refusal is not None

    @property
    def blocked_slots(self) -> int:
        """Trials that hold a faulty device, only so that no training is sent there."""
        return sum(message.failed_again for message in list(self._faulty.values()))

    def submit(self, *requests: TrainingRequest) -> None:
        with self._lock:
            if self._refusal:
                raise self._refusal
            self._waiting.extend(requests)

    def refuse_all(self, reason: BaseException) -> None:
        with self._lock:
            self._refusal = self._refusal or reason
            for request in (*self._waiting, *self._trials.values()):
                if not request.outcome.done():
                    request.outcome.set_exception(self._refusal)
            self._waiting.clear()

    def next_order(self, trial_id: str) -> Order | None:
        if self._has_surplus_actor:  # Tune would keep it for a later trial, and so its machine.
            self._has_surplus_actor = False
            return Order(job=None, seconds=0, idle_seconds=0, dismissed=True)
        slots = self._slots()
        with self._lock:
            if not self._waiting or len(self._trials) + len(self._faulty) >= slots:
                return None
            request = self._trials[trial_id] = self._waiting.popleft()
        request.attempts, request.changed = request.attempts + 1, time.monotonic()
        return Order(
            job=request.job,
            seconds=request.deadline - (0 if request.probe else request.changed),
            idle_seconds=0.02 * slots,
            backbone_folder=request.backbone_folder,
            probe=request.probe,
            place=request.place,
            suspects=self._suspects,
        )

    def goes_on(self, trial_id: str, message: Message) -> bool:
        """Take in a trial's message, and say whether the trial keeps its actor."""
        if message.cause == "machine":
            self._note_fault(trial_id, message)
        if trial_id in self._faulty:
            return True
        request = self._trials[trial_id]
        if not request.outcome.done():
            self._suspects -= {message.device}
            request.attempts = 0
            request.busy_seconds += message.busy_seconds
            report, over = message.report, message.finished or message.failure
            wanted = request.on_report(report) if report and request.on_report else True
            if wanted and not over:
                return True
            with self._lock:
                request.changed = time.monotonic()
                if not request.outcome.done():
                    request.outcome.set_result(message)
            if not over:
                return False
        return self._may_idle(request)

    def ended(self, trial_id: str) -> None:
        """If its actor has died, the training goes on elsewhere from its last checkpoint."""
        self._faulty.pop(trial_id, None)
        shared = (request := self._trials.get(trial_id)) and request.place
        how = "" if shared else f" {_ATTEMPTS} times in a row, probably for lack of memory"
        failure = f"A worker died{how}."
        self._retry(trial_id, Message(failure=failure, cause="memory"))

    def _note_fault(self, trial_id: str, message: Message) -> None:
        """After a device's first fault its actor exits; after the second it blocks the device."""
        self._faulty[trial_id] = message
        self._suspects |= {message.device}
        self._trials[trial_id].attempts -= message.failed_again
        self._retry(trial_id, message)
        if self.blocked_slots >= self._slots():
            self.refuse_all(
                UserError(
                    f"Every worker's machine keeps failing, the last being {message.device}: "
                    f"{message.failure} Mend or replace it, and run the search again."
                )
            )

    def _retry(self, trial_id: str, giving_up: Message) -> None:
        with self._lock:
            request = self._trials.pop(trial_id, None)
            if request is None or request.outcome.done():
                return
            if request.attempts < _ATTEMPTS and not request.place:
                self._waiting.appendleft(request)
            else:
                request.outcome.set_result(giving_up)

    def _may_idle(self, request: TrainingRequest) -> bool:
        """Whether no other request needs this actor."""
        slots, now = self._slots(), time.monotonic()
        with self._lock:
            silent = any(
                other.attempts and not other.outcome.done()
                for other in self._trials.values()
                if now - other.changed > _SILENT_SECONDS
            )
            free = slots - len(self._trials) - len(self._faulty)
            spare = len(self._waiting) <= free
        self._has_surplus_actor = free < 0
        if spare and silent:
            # If it has its resources, it is only slow to start, as this one would be once again.
            self._last_start = now
            return not self._resources_awaited()
        return spare and now - max(request.changed, self._last_start) < self.longest_idle
