"""What the IAM, MS²L and the structure search each add to one network, on test clips.

Every variant is the first known good encoder of `auto` with one setting changed. It trains for the
cost of the same number of plain steps, on the training clips alone. Nothing is chosen by it.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import numpy as np
import optuna
import torch

import treesearch
from benchmarks.command import real_data
from search_spaces.builders import random_tree
from search_spaces.hyperparameters import Settings
from search_spaces.loader import load_spec
from search_spaces.spec import Spec
from search_spaces.structure import StructureSpace
from search_spaces.tree import Tree
from trainables.job import Clips, Job
from trainables.scoring import Scores, score
from trainables.trained import Trained
from trainables.training import Training, to_device
from treesearch.cohort.schedule import voter_settings
from treesearch.evaluation.metrics import accuracy
from treesearch.model.fusion import Fusion, Votes, fuse, one_each
from treesearch.search.heads import HeadFitter
from treesearch.search.jobs import blank_job, trial_jobs
from treesearch.search.preparation import Selection, Subsets
from treesearch.search.stages.selection import fit_heads
from treesearch.search.stages.structures import TreeScorer
from treesearch.search.taxonomy import Taxonomy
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
    (clips, folds), taxonomy = selection.prepared(), Taxonomy.of(selection.classes, spec)
    runs: dict[str, list[Figures]] = defaultdict(list)
    for subsets in folds:
        for seed in range(_CASES[name]):
            for title, changes in _VARIANTS.items():
                jobs = _jobs(spec, changes, clips, subsets, steps, seed)
                encoder, tested = _trained(jobs, clips, subsets)
                labels = clips.labels[clips.subsets[subsets.test]]
                runs[title].append({"accuracy": accuracy(tested.logits, labels)})
                if title == _DEFAULT:
                    val = clips.labels[clips.subsets[subsets.val]]
                    scorer = TreeScorer(encoder, val, taxonomy.attributes, spec.structures)
                    for kind, tree in _trees(scorer, taxonomy, spec, seed).items():
                        runs[kind].append(_tree_figures(tree, encoder, tested, labels, taxonomy))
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


def _trained(jobs: list[Job], clips: Clips, subsets: Subsets) -> tuple[Trained, Scores]:
    """Each job starts from the one before. The last, and its scores of the test clips."""
    keypoints, trained = to_device(clips, torch.device("cpu")), None
    for job in jobs:
        training = Training(job, clips, keypoints, trained)
        training.advance(1.0)
        trained = training.result()
    assert trained
    rows = torch.tensor(clips.subsets[subsets.test])
    return trained, score(training.network, keypoints, rows=rows)[0]


def _trees(scorer: TreeScorer, taxonomy: Taxonomy, spec: Spec, seed: int) -> dict[str, Tree]:
    space = StructureSpace(
        top=taxonomy.top,
        attributes=taxonomy.attributes,
        distances=scorer.distances,
        cost=scorer,
        edits_per_trial=spec.structures.edits_per_trial,
        seed=seed,
    )
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    for point in space.first_trials():
        study.enqueue_trial(point)
    for _ in range(spec.structures.trials):
        space.add_trial(study)
    random = Random(seed)
    drawn = (random_tree(taxonomy.top.classes, random) for _ in space.costs)
    return {
        "searched tree": min(space.costs, key=scorer),
        "best random tree": min(drawn, key=scorer),
    }


def _tree_figures(
    tree: Tree, encoder: Trained, tested: Scores, labels: np.ndarray, taxonomy: Taxonomy
) -> Figures:
    """With heads alone, so that only the structure differs."""
    votes = Votes(
        encoders=[tested.logits],
        features=tested.features,
        heads=fit_heads(tree, HeadFitter(encoder)),
        networks={},
    )
    routing = fuse(tree, votes, Fusion(method="soft"))
    return {
        "accuracy": accuracy(routing.scores(hard=False), labels),
        "hard_accuracy": accuracy(routing.scores(hard=True), labels),
        "named_share": taxonomy.attributes.named_share(tree),
        "mean_depth": tree.mean_depth(),
    }
