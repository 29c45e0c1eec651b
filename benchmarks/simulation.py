"""The preset ntu120 on simulated GPUs. The planner, the stages, the pruner and the refit are the
real ones; trainings only move a clock, and make up their scores."""

import argparse
import heapq
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from search_spaces.loader import load_spec
from trainables.job import RUNGS, Clips, Job, group_of
from trainables.scoring import Scores
from trainables.trained import Report, Trained
from trainables.training import CURVE_CLIPS
from treesearch.data import actions
from treesearch.data.skeletons import NTU25
from treesearch.model.preprocessing import skeleton_of
from treesearch.search.assumed_gpus import AssumedGpus
from treesearch.search.budget import parse_budget
from treesearch.search.context import FoldContext
from treesearch.search.fold import search_fold
from treesearch.search.jobs import plain_job, step_cost
from treesearch.search.pace import Pace, speed_up
from treesearch.search.planner import Workload, make_plan
from treesearch.search.preparation import Subsets
from treesearch.search.taxonomy import Taxonomy
from treesearch.tracking.tracker import Tracker
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import SearchFolder

_NTU120 = Workload(train=50_400, val=12_600, test=50_900, classes=120)
_SCORED_CLIPS = 480
# Assumed: preparing the clips and fitting the ridge model, and handing a job to a worker.
_START_SECONDS, _HANDOVER_SECONDS = 600.0, 2.0
_MOST_SHORTENING = 5


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks simulation", description=__doc__)
    parser.add_argument("--gpus", type=int, default=64)
    parser.add_argument("--budget", default="24h")
    parser.add_argument(
        "--step-seconds", type=float, help="default: as `--dry-run --gpus` assumes"
    )
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        context = _context(Path(scratch), options.gpus, options.budget, options.step_seconds)
        gpus, clock = context.gpus, context.clock
        plan = make_plan(
            context.spec,
            _NTU120,
            clock=clock,
            end=parse_budget(options.budget),
            shares=1,
            slots=options.gpus,
            step_seconds=lambda _: gpus.pace.step_seconds,
        )
        thinking = plan.ends["structures"] - plan.ends["encoders"]
        gpus.structure_seconds = thinking / (plan.node_rounds + 1)
        selected = search_fold(context, plan, "")
        gpus.stage("refit")
        selected.refit(selected.choice, context.subsets.train_and_val, plan.ends["fusion"])
        gpus.stage("end")
    shards = plan.refit_shards[context.subsets.train_and_val]
    return {
        "step_seconds": round(gpus.pace.step_seconds, 4),
        "hours": round(clock.used / 3600, 2),
        "trainings": len(gpus.store),
        "workers_of_shared_refits": [n for n in shards.values() if n > 1],
        "busy": round(sum(gpus.busy.values()) / (options.gpus * clock.used), 3),
        "stages": {
            name: {
                "share": round(seconds / clock.used, 3),
                "busy": round(gpus.busy[name] / (options.gpus * seconds), 3),
            }
            for name, seconds in gpus.lasted.items()
            if seconds
        },
    }


class _Gpus:
    """The clock, the workers and the progress line. Waiting for peers does not count as busy."""

    def __init__(self, slots: int, clips: Clips) -> None:
        self.slots, self.used, self._clips = slots, _START_SECONDS, clips
        self.pace, self.structure_seconds = Pace(0.0, 1), 0.0
        self.store: dict[str, tuple[Trained, float]] = {}
        self.busy = defaultdict[str, float](float)
        self.lasted = defaultdict[str, float](float)
        self._stage, self._began = "start", 0.0

    def monotonic_at(self, used: float) -> float:
        return used

    def stage(self, name: str, new_fold: bool = False) -> None:
        self.lasted[self._stage] += self.used - self._began
        self._stage, self._began = name.split()[-1], self.used

    def best(self, *_: object) -> None:
        """Nothing is shown."""

    def keep_only(self, count: int) -> None:
        """They all still count as time that could have been used."""

    def stored(self, job_key: str) -> Trained:
        return self.store[job_key][0]

    def train(
        self,
        job: Job,
        deadline: float,
        on_report: Callable[[Report], bool] | None = None,
        among: int = 1,
    ) -> Trained | None:
        if (key := job.key) in self.store:
            trained, ready = self.store[key]
            self.used = max(self.used, ready)
            return trained
        self.used += _HANDOVER_SECONDS
        random, recipe = np.random.default_rng(int(key, 16)), job.recipe
        faster = speed_up(min(recipe.shards, self.slots // among))
        work = recipe.batches * self.pace.step_seconds * step_cost(recipe.ms2l)
        work = min(work, max((deadline - self.used) * faster, work / _MOST_SHORTENING))
        validated, loss, curve = job.validate and bool(job.groups), random.random(), []
        for rung in RUNGS:
            self._spend(work / len(RUNGS), faster)
            self._spend(validated * CURVE_CLIPS * self.pace.clip_seconds)
            curve.append(
                Report(
                    progress=rung,
                    steps=math.ceil(rung * recipe.steps),
                    seconds=rung * work,
                    train_loss=loss,
                    val_log_loss=loss if validated else None,
                )
            )
            if on_report and not on_report(curve[-1]):
                return None
        self._spend(
            (_NTU120.test if job.score == "test" else _NTU120.val) * self.pace.clip_seconds
        )
        outputs = group_of(self._clips.labels[self._clips.subsets[job.score]], job.groups)
        right = outputs[:, None] == np.arange(len(job.groups))
        logits = random.normal(size=right.shape) + right * (2 - loss / 2)
        scores = Scores(logits, logits[:, :0])
        trained = Trained(key=key, groups=job.groups, curve=(*curve,), weights={}, scores=scores)
        self.store[key] = trained, self.used
        return trained

    def _spend(self, work: float, faster: float = 1.0) -> None:
        self.used += work / faster
        self.busy[self._stage] += work


@dataclass(frozen=True, kw_only=True)
class _Context(FoldContext):
    gpus: _Gpus

    @property
    def workload(self) -> Workload:
        return _NTU120

    def study(self, name: str, *arguments: Any, **more: Any) -> optuna.Study:
        """A search of structures takes all the time that is planned for it, with the GPUs idle."""
        self.gpus.used += self.gpus.structure_seconds * ("/structures/" in name)
        return super().study(name, *arguments, **more)

    def keep_busy(self, next_work: Callable[[], Callable[[], object] | None]) -> None:
        """Each piece of work runs to its end on the clock of the GPU that is free first."""
        free_at = [self.gpus.used] * self.gpus.slots
        while work := next_work():
            work()
            heapq.heapreplace(free_at, self.gpus.used)
            self.gpus.used = free_at[0]
        self.gpus.used = max(free_at)


def _context(folder: Path, count: int, budget: str, step_seconds: float | None) -> _Context:
    # Made-up scores have nothing to teach a sampler, or a search of structures.
    changes = {"budget": budget, "encoders.sampler": "random", "structures.trials": 3}
    spec, classes = load_spec("ntu120", changes), tuple(actions.NTU)
    rows = np.arange(_SCORED_CLIPS)
    names = ("train", "val", "test", "train_and_val", "everything", "pretraining")
    clips = Clips(
        skeleton=skeleton_of(NTU25, 2),
        keypoints=np.empty(0),
        labels=rows % len(classes),
        subsets=dict.fromkeys(names, rows),
    )
    unknown = ("dataset", "fingerprint", "protocol", "split_digest", "note")
    blank: dict[str, Any] = dict.fromkeys(unknown, "")
    record = SearchRecord(
        name="simulation",
        classes=list(classes),
        spec=changes,
        versions={},
        budget=0,
        tracking_uri="",
        **blank,
    )
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    gpus: Any = _Gpus(count, clips)
    context = _Context(
        search_id=record.id,
        name="xsub",
        spec=spec,
        taxonomy=Taxonomy.of(classes, spec),
        clips=clips,
        subsets=Subsets(**{name: name for name in names}),
        groups=rows,
        storage=optuna.storages.InMemoryStorage(),
        tracker=Tracker(record, SearchFolder(Workspace(folder, tracked=False), record.name)),
        **dict.fromkeys(("gpus", "workers", "progress", "clock"), gpus),
    )
    size = spec.network.sizes[spec.network.size]
    assumed = AssumedGpus(count, clips.skeleton).step_seconds(plain_job(context, size, 1))
    gpus.pace = Pace(step_seconds or assumed, size.batch_size)
    return context
