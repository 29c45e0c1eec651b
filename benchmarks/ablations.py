"""What the IAM and MS²L each add to one network, on test clips.

Every variant is the first known good encoder of `auto` with one setting changed. It trains for the
cost of the same number of plain steps, on the training clips alone. Nothing is chosen by it.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
import torch

import treesearch
from benchmarks.command import real_data
from search_spaces.hyperparameters import Settings
from search_spaces.loader import load_spec
from search_spaces.spec import Spec
from trainables.job import Clips, Job
from trainables.scoring import Scores, score
from trainables.training import Training, to_device
from treesearch.cohort.schedule import voter_settings
from treesearch.evaluation.metrics import accuracy
from treesearch.model.fusion import one_each
from treesearch.search.jobs import blank_job, trial_jobs
from treesearch.search.preparation import Selection, Subsets
from treesearch.workspace.record import TreePlan

# Each dataset's seeds for each fold.
_CASES = {"sbu": 1, "utd-mhad": 2}
_DEFAULT = "IAM, no MS²L"
_MS2L = {
    "ms2l.motion_weight": 0.3,
    "ms2l.jigsaw_weight": 0.3,
    "ms2l.contrastive_weight": 0.3,
    "ms2l.temperature": 0.3,
    "ms2l.mask_ratio": 0.3,
}
_VARIANTS: dict[str, Settings] = {
    _DEFAULT: {},
    "fixed graph": {"iam.mode": "off"},
    "ST-GCN's mask": {"iam.mode": "mask"},
    "MS²L pre-training": {"ms2l.mode": "pretrain"} | _MS2L,
    "MS²L joint": {"ms2l.mode": "joint"} | _MS2L,
}

Figures = dict[str, float]


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks ablations", description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=list(_CASES), default=list(_CASES))
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        return {name: _case(name, options.steps, Path(scratch)) for name in options.cases}


def _case(name: str, steps: int, workspace: Path) -> dict[str, Any]:
    """Means over the folds and seeds."""
    treesearch.import_dataset(name, real_data() / name, name=name, workspace=workspace)
    spec, selection = (
        load_spec("auto"),
        Selection.of(treesearch.open_dataset(name, workspace), None),
    )
    clips, folds = selection.prepared()
    runs: dict[str, list[Figures]] = defaultdict(list)
    for subsets in folds:
        for seed in range(_CASES[name]):
            for title, changes in _VARIANTS.items():
                jobs = _jobs(spec, changes, clips, subsets, steps, seed)
                tested = _trained(jobs, clips, subsets)
                labels = clips.labels[clips.subsets[subsets.test]]
                runs[title].append({"accuracy": accuracy(tested.logits, labels)})
    return {
        title: {key: round(fmean(run[key] for run in own), 4) for key in own[0]}
        for title, own in runs.items()
    }


def _jobs(
    spec: Spec, changes: Settings, clips: Clips, subsets: Subsets, steps: int, seed: int
) -> list[Job]:
    settings = voter_settings(spec, 1)[0] | changes
    plain = replace(
        blank_job(spec, spec.network.sizes["tiny"], None, steps),
        groups=one_each(tuple(range(clips.labels.max() + 1))),
        train=subsets.train,
        score=subsets.val,
    )
    plan = TreePlan.model_construct(trial_steps=steps, most_steps=steps)
    return list(filter(None, trial_jobs(plain, settings, spec, seed, plan, clips.skeleton)))


def _trained(jobs: list[Job], clips: Clips, subsets: Subsets) -> Scores:
    """Each job starts from the one before. The last one's scores of the test clips."""
    keypoints, trained = to_device(clips, torch.device("cpu")), None
    for job in jobs:
        training = Training(job, clips, keypoints, trained)
        training.advance(1.0)
        trained = training.result()
    rows = torch.tensor(clips.subsets[subsets.test])
    return score(training.network, keypoints, rows=rows)
