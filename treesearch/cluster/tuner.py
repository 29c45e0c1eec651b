"""One Ray Tune run that takes orders from a queue for as long as a search lasts.

A Tuner for each stage and fold would start its actors, and so import PyTorch, every time.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher
from ray.util import placement_group_table

from trainables.actor import Files, Message, NodeTrainable, Order
from trainables.job import Clips, Job
from trainables.trained import Report
from treesearch.errors import WorkersLostError
from treesearch.workspace.environment import variables

_ATTEMPTS = 3
# A trial that has sent nothing for this long may be waiting for resources that others hold.
_SILENT_SECONDS = 45.0
# An actor that has rested this long gives its resources back.
_LONGEST_REST = 120.0
_TUNE_VARIABLES = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even when told to be silent.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # A search resumes from its own record, never from Tune's snapshots.
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**4),
}


@dataclass(eq=False, kw_only=True)
class Ticket:
    job: Job
    deadline: float
    """On `time.monotonic`. For a probe, the seconds that it may take."""
    on_report: Callable[[Report], bool] | None = None
    """Called in Tune's thread. Returning False stops the training."""
    probe: bool = False
    attempts: int = 0
    """Since the last checkpoint."""
    busy_seconds: float = 0.0
    changed: float = 0.0
    """When it was last given to a trial, or settled."""
    outcome: Future[Message] = field(default_factory=Future)
    """The last message, which is neither finished nor failed if the training was stopped."""


class QueueTuner:
    """Runs tickets on at most `slots()` reused actors."""

    def __init__(
        self,
        trainable: type[NodeTrainable],
        clips: Clips,
        files: Files,
        resources: dict[str, float],
        slots: Callable[[], int],
        scratch: Path,
    ) -> None:
        self._slots = slots
        self._lock = threading.Lock()
        self._waiting: deque[Ticket] = deque()
        self._trials: dict[str, Ticket] = {}
        self._refusal: BaseException | None = None
        self._last_start = 0.0
        supplied = tune.with_parameters(trainable, clips=clips, files=files)
        self._tuner = tune.Tuner(
            tune.with_resources(supplied, resources),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(self),
                scheduler=_Scheduler(self),
                num_samples=-1,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                name="tune",
                storage_path=str(scratch),
                verbose=0,
                stop=_Stopper(self),
                callbacks=[_ErrorWatcher(self)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        self._thread = threading.Thread(target=self._run, name="tune", daemon=True)

    def __reduce__(self) -> tuple[Any, ...]:
        # Tune pickles its configuration, and so our hooks, for a restore that we never ask for.
        return type(None), ()

    def submit(self, *tickets: Ticket) -> None:
        with self._lock:
            if self._refusal:
                raise self._refusal
            self._waiting.extend(tickets)
            if self._thread.ident is None:
                self._thread.start()

    def close(self) -> None:
        self.refuse_all(WorkersLostError("The workers have stopped."))
        if self._thread.is_alive():
            self._thread.join(timeout=10)

    def refuse_all(self, reason: BaseException) -> None:
        with self._lock:
            self._refusal = self._refusal or reason
            for ticket in (*self._waiting, *self._trials.values()):
                if not ticket.outcome.done():
                    ticket.outcome.set_exception(self._refusal)
            self._waiting.clear()

    @property
    def closed(self) -> bool:
        return self._refusal is not None

    def next_order(self, trial_id: str) -> Order | None:
        slots = self._slots()
        with self._lock:
            if not self._waiting or len(self._trials) >= slots:
                return None
            ticket = self._trials[trial_id] = self._waiting.popleft()
        ticket.attempts, ticket.changed = ticket.attempts + 1, time.monotonic()
        return Order(
            job=ticket.job,
            seconds=ticket.deadline - (0 if ticket.probe else ticket.changed),
            rest_seconds=0.02 * slots,
            probe=ticket.probe,
        )

    def goes_on(self, trial_id: str, message: Message) -> bool:
        """Take in a trial's message, and say whether the trial keeps its actor."""
        ticket = self._trials[trial_id]
        if not ticket.outcome.done():
            ticket.attempts, ticket.busy_seconds = 0, ticket.busy_seconds + message.busy_seconds
            wanted = not (message.report and ticket.on_report) or ticket.on_report(message.report)
            if wanted and not (message.finished or message.failure):
                return True
            with self._lock:
                ticket.changed = time.monotonic()
                if not ticket.outcome.done():
                    ticket.outcome.set_result(message)
            if not (message.finished or message.failure):
                return False
        return self._may_rest(ticket)

    def release(self, trial_id: str) -> None:
        with self._lock:
            self._trials.pop(trial_id, None)

    def crashed(self, trial_id: str) -> None:
        """Queue the trial's ticket again. It goes on from its last checkpoint."""
        with self._lock:
            ticket = self._trials.pop(trial_id, None)
            if ticket is None or ticket.outcome.done():
                return
            if ticket.attempts < _ATTEMPTS:
                self._waiting.appendleft(ticket)
                return
            failure = f"A worker died {_ATTEMPTS} times in a row, probably for lack of memory."
            ticket.outcome.set_result(Message(failure=failure, cause="memory"))

    def _may_rest(self, ticket: Ticket) -> bool:
        """Whether no other ticket needs this actor."""
        slots, now = self._slots(), time.monotonic()
        with self._lock:
            silent = any(
                other.attempts and not other.outcome.done()
                for other in self._trials.values()
                if now - other.changed > _SILENT_SECONDS
            )
            spare = len(self._waiting) <= slots - len(self._trials)
        if spare and silent:
            # If it has its resources, it is only slow to start, as this one would be once again.
            self._last_start = now
            return all(group["state"] != "PENDING" for group in placement_group_table().values())
        return spare and now - max(ticket.changed, self._last_start) < _LONGEST_REST

    def _run(self) -> None:
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        lost = WorkersLostError("The workers have stopped.")
        try:
            with variables(_TUNE_VARIABLES):
                self._tuner.fit()
        except OSError as error:
            self.refuse_all(error)
        except BaseException as error:
            lost.__cause__ = error
        finally:
            self.refuse_all(lost)


class _Searcher(Searcher):
    def __init__(self, queue: QueueTuner) -> None:
        super().__init__()
        self._queue = queue

    def suggest(self, trial_id: str) -> Any:
        if self._queue.closed:
            return Searcher.FINISHED
        order = self._queue.next_order(trial_id)
        return order and {"order": order}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if not error:
            self._queue.release(trial_id)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Scheduler(FIFOScheduler):
    def __init__(self, queue: QueueTuner) -> None:
        super().__init__()
        self._queue = queue

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        goes_on = self._queue.goes_on(trial.trial_id, result["message"])
        return self.CONTINUE if goes_on else self.STOP


class _ErrorWatcher(tune.Callback):
    def __init__(self, queue: QueueTuner) -> None:
        self._queue = queue

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._queue.crashed(trial.trial_id)


class _Stopper(tune.Stopper):
    def __init__(self, queue: QueueTuner) -> None:
        self._queue = queue

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._queue.closed
