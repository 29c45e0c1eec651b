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

from trainables.actor import Files, Message, NodeTrainable, Order
from trainables.job import Clips, Job
from trainables.trained import Report
from treesearch.environment import variables

_ATTEMPTS = 3
_TUNE_VARIABLES = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even when told to be silent.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # A search resumes from its own record, never from Tune's snapshots.
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
}


class WorkersLostError(RuntimeError):
    """The workers have been stopped, or keep crashing."""


@dataclass(eq=False, kw_only=True)
class Ticket:
    job: Job
    deadline: float
    """On `time.monotonic`. For a probe, the seconds that it may take."""
    on_report: Callable[[Report], bool] | None = None
    """Called in Tune's thread. Returning False stops the training."""
    probe: bool = False
    attempts: int = 0
    outcome: Future[Message] = field(default_factory=Future)
    """The last message, which is neither finished nor failed if the training was stopped."""


class QueueTuner:
    """Runs tickets on at most `slots` reused actors."""

    def __init__(
        self, clips: Clips, files: Files, resources: dict[str, float], slots: int, scratch: Path
    ) -> None:
        self._slots = slots
        self._lock = threading.Lock()
        self._waiting: deque[Ticket] = deque()
        self._trials: dict[str, Ticket] = {}
        self._failure: BaseException | None = None
        self._closed = False
        trainable = tune.with_parameters(NodeTrainable, clips=clips, files=files)
        self._tuner = tune.Tuner(
            tune.with_resources(trainable, resources),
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
            if self._closed:
                raise WorkersLostError("The workers have stopped.") from self._failure
            self._waiting.extend(tickets)
            if self._thread.ident is None:
                self._thread.start()

    def close(self) -> None:
        self._refuse_all()
        if self._thread.is_alive():
            self._thread.join(timeout=10)

    @property
    def closed(self) -> bool:
        return self._closed

    def next_order(self, trial_id: str) -> Order | None:
        with self._lock:
            if not self._waiting or len(self._trials) >= self._slots:
                return None
            ticket = self._trials[trial_id] = self._waiting.popleft()
        ticket.attempts += 1
        return Order(
            job=ticket.job,
            seconds=ticket.deadline - (0 if ticket.probe else time.monotonic()),
            rest_seconds=0.02 * self._slots,
            probe=ticket.probe,
        )

    def goes_on(self, trial_id: str, message: Message) -> bool:
        """Take in a trial's message, and say whether the trial keeps its actor."""
        ticket = self._trials[trial_id]
        if not ticket.outcome.done():
            wanted = not (message.report and ticket.on_report) or ticket.on_report(message.report)
            over = message.finished or message.failure
            if over or not wanted:
                self._settle(ticket, message)
            if not over:
                return wanted
        with self._lock:
            return len(self._waiting) <= self._slots - len(self._trials)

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
            ticket.outcome.set_exception(
                WorkersLostError(
                    f"A worker died {_ATTEMPTS} times on one network. Is memory short?"
                )
            )

    def _settle(self, ticket: Ticket, message: Message) -> None:
        with self._lock:
            if ticket.outcome.done():
                return
            if message.fatal:
                ticket.outcome.set_exception(WorkersLostError(f"On a worker: {message.failure}"))
            else:
                ticket.outcome.set_result(message)

    def _run(self) -> None:
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        try:
            with variables(_TUNE_VARIABLES | {"TUNE_MAX_PENDING_TRIALS_PG": str(self._slots)}):
                self._tuner.fit()
        except BaseException as error:
            self._failure = error
        finally:
            self._refuse_all()

    def _refuse_all(self) -> None:
        with self._lock:
            self._closed = True
            for ticket in (*self._waiting, *self._trials.values()):
                if not ticket.outcome.done():
                    lost = WorkersLostError("The workers have stopped.")
                    lost.__cause__ = self._failure
                    ticket.outcome.set_exception(lost)
            self._waiting.clear()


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
