"""Folds that run without Ray: real Optuna, with workers in this process."""

from contextlib import contextmanager

import torch
from commands import settings

from search_spaces.studies import open_storage
from trainables.job import RUNGS
from trainables.training import Training, to_device
from treesearch.data.dataset import open_dataset
from treesearch.searching.budget import Clock
from treesearch.searching.context import FoldContext
from treesearch.searching.folder import SearchFolder
from treesearch.searching.preparation import Selection
from treesearch.searching.progress import Progress
from treesearch.searching.record import Plan, SearchRecord
from treesearch.searching.specs import load_spec
from treesearch.searching.taxonomy import Taxonomy
from treesearch.tracking.tracker import Tracker


class InlineWorkers:
    slots = 1

    def __init__(self, clips):
        self.clips, self.jobs, self.store = clips, [], {}

    def train(self, job, deadline, on_report=None):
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

    def close(self):
        pass


def roomy_plan(steps=24, voters=2):
    ends = dict.fromkeys(("encoders", "structures", "nodes", "fusion"), 1e6)
    return Plan(
        size="micro",
        step_seconds=0.01,
        clip_seconds=0,
        validation_seconds=0,
        node_networks=4,
        trial_steps=10**6,
        most_steps=steps,
        voters=voters,
        ends=ends,
    )


@contextmanager
def fold_context(workspace, journal, data, preset="auto", workers=InlineWorkers, **changes):
    """Yields the first fold's context, and the selection that it is from."""
    spec = load_spec(preset, settings(**changes))
    selection = Selection.of(open_dataset(data, workspace), spec.protocol)
    clips, folds = selection.prepared()
    record = SearchRecord(
        name="inline",
        dataset=data,
        fingerprint=selection.dataset.fingerprint,
        protocol=selection.protocol.name,
        split_digest="",
        note="",
        classes=list(selection.classes),
        spec={"budget": spec.budget},
        versions={},
        budget=1e6,
        tracking_uri=workspace.tracking_uri,
    )
    tracker, clock = Tracker(record, SearchFolder(workspace.untracked(), record.id)), Clock()
    context = FoldContext(
        search_id=record.id,
        name=selection.protocol.folds[0].name,
        spec=spec,
        taxonomy=Taxonomy.of(selection.classes, spec),
        clips=clips,
        subsets=folds[0],
        workers=workers(clips),
        storage=open_storage(journal),
        tracker=tracker,
        progress=Progress(clock, record.budget, lambda line: None),
        clock=clock,
    )
    try:
        yield context, selection
    finally:
        tracker.close("finished")
