"""The share of its time that a search keeps workers busy, and what many trials cost its driver."""

import argparse
import socket
import sqlite3
import tempfile
import time
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import optuna

import treesearch
from benchmarks.command import real_data, timed
from search_spaces.hyperparameters import suggest_encoder
from search_spaces.spec import Spec
from search_spaces.studies import open_storage
from trainables.actor import WorkerTrainable
from trainables.job import RUNGS, Job, digest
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
from treesearch.search.stages.encoders import encoder_study, search_encoders
from treesearch.search.taxonomy import Taxonomy
from treesearch.tracking.tracker import Tracker
from treesearch.workspace import Workspace
from treesearch.workspace.record import TreePlan
from treesearch.workspace.search_folder import REPORT, SearchFolder
from treesearch.workspace.tree_result import TreeResult

_NETWORK_BYTES = 2**20
_DRAWN_SETTINGS = 200
_DAY = 86400.0


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks utilisation", description=__doc__)
    parser.add_argument("--only", choices=("search", "stand-ins", "answers"))
    parser.add_argument("--budget", default="10m", help="of the search on UTD-MHAD")
    parser.add_argument("--workers", type=int, default=32, help="for the stand-ins")
    parser.add_argument("--rounds", type=int, default=12, help="stand-in trials for each worker")
    parser.add_argument("--trial-seconds", type=float, default=10.0, help="of a stand-in")
    parser.add_argument("--earlier", type=int, default=0, help="trials before the stand-ins'")
    parser.add_argument("--trials", type=int, default=20_000, help="for `status` and `report`")
    options, result = parser.parse_args(arguments), {}
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch)
        if options.only in (None, "search"):
            result["search"] = _search(workspace, options.budget)
        _import_toy(workspace)
        if options.only in (None, "stand-ins"):
            result["stand_ins"] = _stand_ins(workspace, options)
        if options.only in (None, "answers"):
            result["answers"] = _answers(workspace, options.trials)
    return result


def _import_toy(workspace: Path) -> None:
    (clips_folder := workspace / "clips").mkdir()
    write_clips(clips_folder, subjects=6, takes=2)
    manifest, layout = clips_folder / "manifest.csv", clips_folder / "layout.yaml"
    treesearch.import_dataset("manifest", manifest, name="toy", layout=layout, workspace=workspace)


def _answers(workspace: Path, count: int) -> dict[str, Any]:
    """The commands' seconds on a small search, whose record is given copies of its trials."""
    small = ("encoders.trials=2", "recipe.max_epochs=2", "nodes.trials=0", "network.size=tiny")
    changes = [word for change in small for word in ("--set", change)]
    timed(workspace, "search", "auto", "--data", "toy", "--name", "long", *changes)
    folder = SearchFolder(Workspace.locate(workspace), "long")
    record, result = folder.finished()
    assert isinstance(result, TreeResult)
    [fold], losses = result.folds, np.random.default_rng(0).random(count).tolist()
    fold.trials = [
        fold.trials[number % 2].model_copy(update={"number": number, "log_loss": loss})
        for number, loss in enumerate(losses)
    ]
    record.ledger.keys |= _made_up_keys(count)
    folder.write(record)
    (folder.results(result.number) / REPORT).unlink()
    commands = {"status": "status", "report_drawn_anew": "report", "report": "report"}
    seconds = {name: timed(workspace, command, "long")[1] for name, command in commands.items()}
    _copy_a_run(folder.workspace.database, count)
    return {"trials": count} | seconds | _leaderboard(workspace)


def _copy_a_run(database: Path, count: int) -> None:
    """An encoder's. MLflow's own client would take half an hour over them."""
    with closing(sqlite3.connect(database)) as db, db:
        query = "SELECT run_uuid FROM tags WHERE key = 'kind' AND value = 'encoder'"
        original = db.execute(query).fetchone()
        db.execute("CREATE TEMP TABLE copies (id)")
        db.executemany("INSERT INTO copies VALUES (?)", zip(_made_up_keys(count), strict=True))
        for table in ("runs", "tags", "params", "metrics", "latest_metrics"):
            names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            own = ", ".join("copies.id" if n == "run_uuid" else f"{table}.{n}" for n in names)
            rows = f"SELECT {own} FROM copies, {table} WHERE run_uuid = ?"
            db.execute(f"INSERT INTO {table} {rows}", original)


def _leaderboard(workspace: Path) -> dict[str, float]:
    """Seconds until `ui` has its address, and then for the runs that its first page asks for."""
    # After treesearch, which turns its telemetry off.
    from mlflow import MlflowClient

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    began = time.perf_counter()
    with treesearch.ui(port=port, workspace=workspace) as page:
        up = time.perf_counter()
        server, _, path = page.partition("/#/experiments/")
        assert MlflowClient(server).search_runs(
            [path.partition("/")[0]], "tags.kind = 'search'", order_by=["metrics.`val/log_loss`"]
        )
        return {"ui_start": round(up - began, 1), "ui_page": round(time.perf_counter() - up, 1)}


def _made_up_keys(count: int) -> dict[str, str]:
    return {key: key for key in map(digest, range(count))}


def _search(workspace: Path, budget: str) -> dict[str, Any]:
    timed(workspace, "import", "utd-mhad", real_data() / "utd-mhad", "--name", "utd")
    facts, seconds = timed(workspace, "search", "auto", "--data", "utd", "--budget", budget)
    return {"seconds": seconds, "busy": round(facts["worker_utilisation"], 3)}


class Sleeper(WorkerTrainable):
    """Sleeps where a worker would train, and reports, saves and hands in as one does."""

    seconds: float

    def _probe(self, job: Job) -> Message:
        return Message(finished=True, step_seconds=1.0)

    def _train(self, job: Job) -> Message:
        if getattr(self, "_job", None) is not job:
            self._job, self._curve = job, list[Report]()
        time.sleep(self.seconds / len(RUNGS))
        share = RUNGS[len(self._curve)]
        # With equal curves, the pruner is asked and stops nothing.
        seconds = share * self.seconds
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


def _stand_ins(workspace: Path, options: argparse.Namespace) -> dict[str, Any]:
    """The real encoder stage, timed once the workers have started. Only sleep counts as busy."""
    count, trials = options.workers, options.earlier + options.workers * options.rounds
    sleeper = type("Sleeper", (Sleeper,), {"seconds": options.trial_seconds})
    # A shared pre-training would make trials wait for each other, and last longer.
    changes = [f"encoders.trials={trials}", f"resources.workers={count}", "ms2l.mode=off"]
    request = SearchRequest.of("auto", "toy", "stand-ins", "1d", changes, workspace, None)
    spec, folder = request.spec, request.folder
    task, record = request.checked(task_type(spec.task))
    selection, clock = Selection.of(task.dataset, spec.protocol), Clock()
    clips, [subsets, *_] = selection.prepared()
    store, tracker = NetworkStore(folder.files, folder.checkpoints), Tracker(record, folder)
    with (
        running_ray(cpus=count) as scratch,
        closing(Workers(clips, store, record.ledger, spec.resources, scratch, sleeper)) as workers,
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
        _add_trials(encoder_study(context, plan), spec, options.earlier)
        record.ledger.keys = _made_up_keys(options.earlier)
        began, spent = clock.used, time.process_time()
        # As in a real stage of this length, all but the first few trials come from TPE.
        search_encoders(context, plan)
        seconds = clock.used - began
        tracker.close("finished")
        spent, trained = time.process_time() - spent, record.ledger.trained
    return {
        "workers": count,
        "trials": trained,
        "driver_cpu_seconds_a_trial": round(spent / trained, 3),
        "seconds": round(seconds, 1),
        "busy": round(trained * options.trial_seconds / (count * seconds), 3),
    }


def _add_trials(study: optuna.Study, spec: Spec, count: int) -> None:
    """Finished ones with random settings. MLflow and Tune have not seen them."""
    draws = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(_DRAWN_SETTINGS):
        suggest_encoder(draws.ask(), spec, unlabelled=False)
    losses = np.random.default_rng(0).random(count).tolist()
    study.add_trials(
        optuna.trial.create_trial(
            value=loss,
            params=drawn.params,
            distributions=drawn.distributions,
            user_attrs={"accuracy": 0.0},
            intermediate_values={2: 1.0, 3: 1.0},
        )
        for loss, drawn in zip(losses, cycle(draws.trials))
    )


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
