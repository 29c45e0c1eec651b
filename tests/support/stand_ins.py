"""Folds and whole tasks that run without Ray: real Optuna, with workers in this process."""

from contextlib import contextmanager

import torch
from commands import settings

from search_spaces.studies import open_storage
from trainables.job import RUNGS
from trainables.training import Training, to_device
from treesearch.api.tasks import task_type
from treesearch.search.budget import Clock
from treesearch.search.context import Context
from treesearch.search.progress import Progress
from treesearch.search.search_request import SearchRequest
from treesearch.tracking.tracker import Tracker
from treesearch.workspace.record import TreePlan
from treesearch.workspace.search_folder import SearchFolder


class InlineWorkers:
    slots = 1

    def __init__(self, clips):
        self.needs = {"CPU": 1}
        self.clips, self.jobs, self.store = clips, [], {}

    def train(self, job, deadline, on_report=None, among=1):
        if job.key not in self.store:
            self.jobs.append(job)
            keypoints = to_device(self.clips, torch.device("cpu"))
            training = Training(job, self.clips, keypoints, self.store.get(job.start))
            for rung in RUNGS:
                if training.progress < rung:
                    training.advance(rung)
                    training.validate()
                    if on_report and not on_report(training.curve[-1]):
                        return None
            self.store[job.key] = training.result()
        return self.store[job.key]

    def stored(self, job_key):
        return self.store.get(job_key)

    def add_pretrained(self, trained):
        self.store[trained.key] = trained

    def step_seconds(self, job):
        return 0.01

    def keep_only(self, count):
        self.kept = count

    def close(self):
        pass


def roomy_plan(steps=24, voters=2):
    stages = ("screening", "encoders", "structures", "nodes", "fusion")
    ends = {stage: 1e6 * number for number, stage in enumerate(stages, 1)}
    return TreePlan(
        size="micro",
        step_seconds=0.01,
        clip_seconds=0,
        validation_seconds=0,
        node_networks=4,
        node_rounds=1,
        screening_steps=0,
        trial_steps=10**6,
        most_steps=steps,
        voters=voters,
        ends=ends,
    )


@contextmanager
def _task_context(workspace, journal, data, preset, workers, changes):
    request = SearchRequest.of(preset, data, "inline", None, settings(**changes), workspace, None)
    task, record = request.checked(task_type(request.spec.task))
    record.budget = 1e6
    tracker, clock = Tracker(record, SearchFolder(workspace.untracked(), record.id)), Clock()
    clips = task.prepared()
    context = Context(
        search_id=record.id,
        spec=request.spec,
        clips=clips,
        workers=workers(clips),
        storage=open_storage(journal),
        tracker=tracker,
        progress=Progress(clock, record.budget, lambda line: None),
        clock=clock,
    )
    try:
        yield context, task, record
    finally:
        tracker.close("finished")


def run_task(workspace, folder, data, preset="auto", **changes):
    """The result and the workers. The model is saved in `folder`."""
    arguments = (workspace, folder / "journal", data, preset, InlineWorkers, changes)
    with _task_context(*arguments) as (context, task, record):
        task.run(context, record, folder)
        return task.result(record, folder, 1), context.workers


@contextmanager
def fold_context(workspace, journal, data, preset="auto", workers=InlineWorkers, **changes):
    """Yields the first fold's context, and the selection that it is from."""
    with _task_context(workspace, journal, data, preset, workers, changes) as (context, task, _):
        yield task.fold_contexts(context)[0], task.selection
