"""The share of its time that a search keeps workers busy."""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

import treesearch
from benchmarks.command import real_data, timed
from search_spaces.studies import open_storage
from trainables.actor import WorkerTrainable
from trainables.job import RUNGS, Job
from trainables.orders import Message
from trainables.scoring import Scores
from trainables.trained import Report, Trained
from treesearch.api.tasks import task_type
from treesearch.cluster.embedded import running_ray
from treesearch.cluster.network_store import NetworkStore
from treesearch.cluster.workers import Workers
from treesearch.examples.generated_actions import write_clips
from treesearch.search.budget import Clock
from treesearch.search.context import FoldContext
from treesearch.search.jobs import plain_job
from treesearch.search.preparation import Selection
from treesearch.search.progress import Progress
from treesearch.search.search_request import SearchRequest
from treesearch.search.stages.encoders import search_encoders
from treesearch.search.taxonomy import Taxonomy
from treesearch.tracking.tracker import Tracker
from treesearch.workspace.record import TreePlan

_TRIAL_SECONDS = 10.0
_NETWORK_BYTES = 2**20
_DAY = 86400.0


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks utilisation", description=__doc__)
    parser.add_argument("--only", choices=("search", "stand-ins"))
    parser.add_argument("--budget", default="10m", help="of the search on UTD-MHAD")
    parser.add_argument("--workers", type=int, default=32, help="for the stand-ins")
    parser.add_argument("--rounds", type=int, default=12, help="stand-in trials for each worker")
    options, result = parser.parse_args(arguments), {}
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "stand-ins":
            result["search"] = _search(Path(scratch), options.budget)
        if options.only != "search":
            result["stand_ins"] = _stand_ins(Path(scratch), options.workers, options.rounds)
    return result


def _search(workspace: Path, budget: str) -> dict[str, Any]:
    timed(workspace, "import", "utd-mhad", real_data() / "utd-mhad", "--name", "utd")
    facts, seconds = timed(workspace, "search", "auto", "--data", "utd", "--budget", budget)
    return {"seconds": seconds, "busy": round(facts["worker_utilisation"], 3)}


class Sleeper(WorkerTrainable):
    """Sleeps where a worker would train, and reports, saves and hands in as one does."""

    def _probe(self, job: Job) -> Message:
        return Message(finished=True, step_seconds=1.0)

    def _train(self, job: Job) -> Message:
        if getattr(self, "_job", None) is not job:
            self._job, self._curve = job, list[Report]()
        time.sleep(_TRIAL_SECONDS / len(RUNGS))
        share = RUNGS[len(self._curve)]
        # With equal curves, the pruner is asked and stops nothing.
        seconds = share * _TRIAL_SECONDS
        report = Report(progress=share, steps=1, seconds=seconds, train_loss=1, val_log_loss=1)
        self._curve.append(report)
        if share < 1:
            self._files.write_checkpoint(job.key, bytes(_NETWORK_BYTES))
            return Message(report=report)
        shape = len(self._clips.subsets[job.score]), len(job.groups)
        logits = np.random.default_rng(job.recipe.seed).normal(size=shape)
        trained = Trained(
            key=job.key,
            groups=job.groups,
            curve=tuple(self._curve),
            weights={"all": np.zeros(_NETWORK_BYTES, np.uint8)},
            scores=Scores(logits, logits),
        )
        self._files.hand_in(job.key, trained)
        return Message(report=report, finished=True)


def _stand_ins(workspace: Path, count: int, rounds: int) -> dict[str, Any]:
    """The real encoder stage, timed once the workers have started. Only sleep counts as busy."""
    (clips_folder := workspace / "clips").mkdir()
    write_clips(clips_folder, subjects=6, takes=2)
    manifest, layout = clips_folder / "manifest.csv", clips_folder / "layout.yaml"
    treesearch.import_dataset("manifest", manifest, name="toy", layout=layout, workspace=workspace)
    # A shared pre-training would make trials wait for each other, and last longer than 10 s.
    changes = [f"encoders.trials={count * rounds}", f"resources.workers={count}", "ms2l.mode=off"]
    request = SearchRequest.of("auto", "toy", "stand-ins", "1d", changes, workspace, None)
    spec, folder = request.spec, request.folder
    task, record = request.checked(task_type(spec.task))
    selection, clock = Selection.of(task.dataset, spec.protocol), Clock()
    clips, [subsets, *_] = selection.prepared()
    store, tracker = NetworkStore(folder.files, folder.checkpoints), Tracker(record, folder)
    with (
        running_ray(cpus=count) as scratch,
        closing(Workers(clips, store, record.ledger, spec.resources, scratch, Sleeper)) as workers,
        Progress(clock, _DAY, lambda _: folder.write(record)) as progress,
    ):
        context = FoldContext(
            search_id=record.id,
            name=record.protocol,
            spec=spec,
            taxonomy=Taxonomy.of(selection.classes, spec),
            clips=clips,
            subsets=subsets,
            groups=selection.groups,
            workers=workers,
            storage=open_storage(folder.journal),
            tracker=tracker,
            progress=progress,
            clock=clock,
        )
        plan = _endless_plan(next(iter(spec.network.sizes)))
        workers.step_seconds(plain_job(context, spec.network.sizes[plan.size], 1))
        began = clock.used
        # As in a real stage of this length, all but the first few trials come from TPE.
        search_encoders(context, plan)
        seconds = clock.used - began
    tracker.close("finished")
    return {
        "workers": count,
        "trials": record.ledger.trained,
        "seconds": round(seconds, 1),
        "busy": round(record.ledger.trained * _TRIAL_SECONDS / (count * seconds), 3),
    }


def _endless_plan(size: str) -> TreePlan:
    return TreePlan(
        size=size,
        step_seconds=1.0,
        clip_seconds=0.0,
        validation_seconds=0.0,
        trial_steps=10,
        most_steps=10,
        voters=6,
        node_networks=0,
        node_rounds=1,
        screening_steps=0,
        ends={"encoders": _DAY, "structures": _DAY, "nodes": _DAY, "fusion": _DAY},
    )
