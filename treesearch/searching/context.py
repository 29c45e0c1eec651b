"""What the stages of one fold work with."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import optuna

from search_spaces.spec import Spec
from search_spaces.studies import open_study
from trainables.job import Clips, Job
from trainables.trained import Trained
from treesearch.cluster.workers import Workers
from treesearch.searching.budget import Clock
from treesearch.searching.planning import Workload
from treesearch.searching.preparation import Subsets
from treesearch.searching.progress import Progress
from treesearch.searching.taxonomy import Taxonomy
from treesearch.tracking.tracker import Tracker

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True, slots=True, kw_only=True)
class FoldContext:
    name: str
    spec: Spec
    taxonomy: Taxonomy
    clips: Clips
    subsets: Subsets
    workers: Workers
    storage: optuna.storages.BaseStorage
    tracker: Tracker
    progress: Progress
    clock: Clock

    def labels(self, subset: str) -> np.ndarray:
        return self.clips.labels[self.clips.subsets[subset]]

    @property
    def workload(self) -> Workload:
        names = self.subsets.train, self.subsets.val, self.subsets.test
        train, val, test = (len(self.clips.subsets[name]) for name in names)
        return Workload(train=train, val=val, test=test, classes=len(self.taxonomy.classes))

    def study(
        self,
        name: str,
        first_trials: Iterable[dict[str, Any]],
        startup_trials: int,
        pruner: optuna.pruners.BasePruner | None = None,
    ) -> optuna.Study:
        return open_study(
            self.storage,
            f"{self.name}/{name}",
            seed=self.spec.seed,
            first_trials=first_trials,
            startup_trials=startup_trials,
            pruner=pruner,
        )

    def in_parallel(self, work: Callable[[Item], Outcome], items: list[Item]) -> list[Outcome]:
        """Do `work` on each item, one for each worker at a time. An error stops the workers."""
        with ThreadPoolExecutor(self.workers.slots) as threads:
            futures = [threads.submit(work, item) for item in items]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.workers.close()
                raise
            return [future.result() for future in futures]


@dataclass(frozen=True, slots=True)
class Member:
    """A trained network with the job that made it."""

    job: Job
    trained: Trained

    @property
    def step_seconds(self) -> float:
        last = self.trained.curve[-1]
        return last.seconds / last.steps
