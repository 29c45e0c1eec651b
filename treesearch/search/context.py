"""What the stages of a search work with."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import optuna

from search_spaces.hyperparameters import Settings
from search_spaces.spec import Spec
from search_spaces.studies import open_study
from trainables.job import Clips, Job
from trainables.trained import Trained
from treesearch.search.budget import Clock
from treesearch.search.planner import Workload
from treesearch.search.preparation import Subsets
from treesearch.search.progress import Progress
from treesearch.search.taxonomy import Taxonomy
from treesearch.tracking.tracker import Tracker

if TYPE_CHECKING:
    from treesearch.cluster.workers import Workers
    from treesearch.search.ridge_fits import Guesses, RidgeFits
    from treesearch.search.transfer import Pretrained


_MOST_THREADS = 4096


@dataclass(frozen=True, kw_only=True)
class Context:
    search_id: str
    spec: Spec
    clips: Clips
    workers: Workers
    storage: optuna.storages.BaseStorage
    tracker: Tracker
    progress: Progress
    clock: Clock
    stopping: threading.Event = field(default_factory=threading.Event)

    def study(
        self,
        name: str,
        first_trials: Iterable[dict[str, Any]],
        startup_trials: int,
        pruner: optuna.pruners.BasePruner | None = None,
    ) -> optuna.Study:
        return open_study(
            self.storage,
            self.search_id,
            name,
            seed=self.spec.seed,
            first_trials=first_trials,
            startup_trials=startup_trials,
            sampler=self.spec.encoders.sampler,
            pruner=pruner,
        )

    def keep_busy(self, next_work: Callable[[], Callable[[], object] | None]) -> None:
        """Start `next_work()` whenever a worker is free, one that has just joined too, until
        there is none and all has ended. An error stops the workers."""
        running: set[Future[object]] = set()
        with ThreadPoolExecutor(_MOST_THREADS) as threads:
            try:
                while True:
                    while len(running) < self.workers.slots and (work := next_work()):
                        running.add(threads.submit(work))
                    if not running:
                        return
                    done, running = wait(running, timeout=1, return_when=FIRST_COMPLETED)
                    for future in done:
                        future.result()
            except BaseException:
                self.stopping.set()
                self.workers.close()
                raise

    def in_parallel[Item, Outcome](
        self, work: Callable[[Item], Outcome], items: list[Item]
    ) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}

        def do(number: int) -> None:
            outcomes[number] = work(items[number])

        waiting = (partial(do, number) for number in range(len(items)))
        self.keep_busy(lambda: next(waiting, None))
        return [outcomes[number] for number in range(len(items))]


@dataclass(frozen=True, kw_only=True)
class FoldContext(Context):
    name: str
    taxonomy: Taxonomy
    subsets: Subsets
    groups: np.ndarray
    """For each clip. Those of one subject, recording or copy share a number."""
    ridge: Future[RidgeFits] | None = None
    pretrained: Pretrained | None = None
    is_last: bool = False

    def labels(self, subset: str) -> np.ndarray:
        return self.clips.labels[self.clips.subsets[subset]]

    def guesses(self, train: str) -> Guesses | None:
        """The subset `train` with the unlabelled clips that the ridge model labels, if any."""
        unlabelled = (self.clips.labels < 0).any()
        return self.ridge.result().guesses.get(train) if self.ridge and unlabelled else None

    @property
    def workload(self) -> Workload:
        guesses = self.guesses(self.subsets.train)
        names = (
            guesses.subset if guesses else self.subsets.train,
            self.subsets.val,
            self.subsets.test,
        )
        train, val, test = (len(self.clips.subsets[name]) for name in names)
        return Workload(train=train, val=val, test=test, classes=len(self.taxonomy.classes))


@dataclass(frozen=True, slots=True)
class Member:
    """A trained network with the job that made it."""

    job: Job
    trained: Trained
    settings: Settings = field(default_factory=dict)
    """What Optuna chose for it."""
    pretraining: Job | None = None
    """The job that trained its starting weights, exactly as it ran."""

    @property
    def step_seconds(self) -> float:
        """For one batch, on one worker."""
        last = self.trained.curve[-1]
        return last.seconds / (last.steps * self.job.recipe.shards)
