"""One Ray Tune run that serves a `TrainingQueue` for as long as a search lasts.

A Tuner for each stage and fold would start its actors, and so import PyTorch, every time. Each
training is a trial: a Searcher takes it from the queue, and a Stopper passes on its results.
"""

import logging
import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher
from ray.util import placement_group_table

from trainables.actor import WorkerTrainable
from trainables.job import Clips
from trainables.orders import Files
from treesearch.cluster.autoscaling import DEMAND
from treesearch.cluster.training_queue import TrainingQueue, TrainingRequest
from treesearch.errors import WorkersLostError
from treesearch.workspace.environment import variables

_TUNE_VARIABLES = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even when told to be silent.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # A search resumes from its own record, never from Tune's snapshots.
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**4),
}
# Tune pickles its Searcher and Stopper, and a queue holds locks. So they hold only its name here.
_QUEUES: dict[str, TrainingQueue] = {}


class QueueTuner:
    """Runs requests on at most `slots()` reused actors."""

    def __init__(
        self,
        trainable: type[WorkerTrainable],
        clips: Clips,
        files: Files,
        resources: dict[str, float],
        slots: Callable[[], int],
        scratch: Path,
    ) -> None:
        self.queue, self._name = TrainingQueue(slots, _resources_awaited), secrets.token_hex(8)
        supplied = tune.with_parameters(trainable, clips=clips, files=files)
        self._tuner = tune.Tuner(
            tune.with_resources(supplied, resources),
            tune_config=tune.TuneConfig(
                search_alg=_QueueSearcher(self._name),
                scheduler=_ForgetfulScheduler(),
                num_samples=-1,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                name="tune",
                storage_path=str(scratch),
                verbose=0,
                stop=_QueueStopper(self._name),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        self._thread = threading.Thread(target=self._run, name="tune", daemon=True)

    def start(self, *requests: TrainingRequest) -> None:
        """With some requests, since Tune looks at an empty queue only once a second."""
        self.queue.submit(*requests)
        self._thread.start()

    def close(self) -> None:
        self.queue.refuse_all(WorkersLostError("The workers have stopped."))
        if self._thread.is_alive():
            self._thread.join(timeout=10)

    def _run(self) -> None:
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        lost = WorkersLostError("The workers have stopped.")
        _QUEUES[self._name] = self.queue
        try:
            with variables(_TUNE_VARIABLES):
                self._tuner.fit()
        except OSError as error:
            self.queue.refuse_all(error)
        except BaseException as error:
            lost.__cause__ = error
        finally:
            _QUEUES.pop(self._name).refuse_all(lost)


def _resources_awaited() -> bool:
    groups = placement_group_table().values()
    return any(g["state"] == "PENDING" and not g["name"].startswith(DEMAND) for g in groups)


class _ForgetfulScheduler(FIFOScheduler):
    """Takes finished trials off Tune's list, which Tune looks through at every event."""

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        trials = tune_controller.get_trials()
        trials[:] = [one for one in trials if not one.is_finished()]


class _QueueSearcher(Searcher):
    def __init__(self, queue: str) -> None:
        super().__init__()
        self._queue = queue

    def suggest(self, trial_id: str) -> Any:
        if _QUEUES[self._queue].closed:
            return Searcher.FINISHED
        order = _QUEUES[self._queue].next_order(trial_id)
        return order and {"order": order}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        _QUEUES[self._queue].ended(trial_id)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _QueueStopper(tune.Stopper):
    def __init__(self, queue: str) -> None:
        self._queue = queue

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return not _QUEUES[self._queue].goes_on(trial_id, result["message"])

    def stop_all(self) -> bool:
        return _QUEUES[self._queue].closed
