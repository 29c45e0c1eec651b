"""The peer of `search` and `flat`: stock Ray Tune, OptunaSearch and ASHA.

It trains the product's own network with the product's own loop, over the same space and from the
same known good point, so that only the search differs. MS²L is off. Once its time is up, the best
trial is trained again on the training and validation clips, off the clock, and tested.
"""

import json
import sys
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np
import optuna
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from search_spaces.builders import clustered_tree, random_tree
from search_spaces.hyperparameters import ENCODER_SETTINGS, first_trials, suggest_encoder
from search_spaces.loader import load_spec
from search_spaces.spec import Spec
from search_spaces.tree import Tree, fan
from trainables.augmentation import Augmentation
from trainables.job import Clips, Job, Recipe, group_of
from trainables.network import Architecture
from trainables.schedules import IamWarmup
from trainables.scoring import score
from trainables.training import Training, to_device
from treesearch.cluster.embedded import running_ray
from treesearch.data.dataset import open_dataset
from treesearch.evaluation.calibration import calibrated_losses
from treesearch.evaluation.metrics import accuracy
from treesearch.model.fusion import Routing, log_softmax
from treesearch.search.preparation import Selection

_EPOCHS, _FEWEST_STEPS, _RUNGS = 50, 60, 4

Config = dict[str, Any]


class Trial:
    """A tree whose every node is a network trained from scratch. A flat model has one node."""

    def __init__(self, config: Config, spec: Spec, clips: Clips, train: str) -> None:
        self._clips, self._keypoints = clips, to_device(clips, torch.device("cpu"))
        self._tree = _tree(config, clips, train)
        labels = clips.labels[clips.subsets[train]]
        self._nodes = {}
        for split in self._tree.splits():
            job = _job(config, spec, int((group_of(labels, split) >= 0).sum()), train)
            self._nodes[split] = Training(replace(job, groups=split), clips, self._keypoints)

    def scores(self, progress: float, subset: str) -> tuple[np.ndarray, np.ndarray]:
        """Train this far, and give the subset's log-probabilities and labels."""
        rows, decisions = self._clips.subsets[subset], {}
        for split, node in self._nodes.items():
            node.advance(progress)
            scores = score(node.network, self._keypoints, rows=torch.tensor(rows))
            decisions[split] = log_softmax(scores.logits)
        return Routing(
            self._tree, decisions, np.ones((len(rows), 1), bool)
        ).log_probabilities(), self._clips.labels[rows]


def search(kind: str, data: str, protocol: str, seconds: float) -> dict[str, Any]:
    spec = _spec()
    clips, [names] = Selection.of(open_dataset(data), protocol).prepared()

    def objective(config: Config, clips: Clips) -> None:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        trial = Trial(config, spec, clips, names.train)
        for rung in range(1, _RUNGS + 1):
            losses = calibrated_losses(*trial.scores(rung / _RUNGS, names.val))
            tune.report({"loss": float(losses.mean())})

    space, first = partial(_suggest, kind), first_trials(spec, ENCODER_SETTINGS)[:1]
    with running_ray() as scratch:
        results = tune.Tuner(
            tune.with_parameters(objective, clips=clips),
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(space, "loss", "min", points_to_evaluate=first, seed=0),
                scheduler=ASHAScheduler(
                    metric="loss", mode="min", max_t=_RUNGS, reduction_factor=2
                ),
                num_samples=-1,
                time_budget_s=seconds,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=str(scratch), verbose=0),
        ).fit()
        finished = [m for n in range(len(results)) if (m := results[n].metrics) and "loss" in m]
    best = min(finished, key=lambda metrics: metrics["loss"])["config"]
    tested = Trial(best, spec, clips, names.train_and_val).scores(1.0, names.test)
    return {"accuracy": accuracy(*tested), "trials": len(finished), "seconds": seconds}


def _spec() -> Spec:
    return load_spec("auto", {"ms2l.mode": "off"})


def _suggest(kind: str, trial: optuna.Trial) -> Config:
    settings = suggest_encoder(trial, _spec())
    if kind == "flat":
        return settings | {"tree": "flat"}
    trial.suggest_categorical("tree", ["ward", "average", "complete", "random"])
    trial.suggest_int("tree_seed", 0, 999)
    return settings


def _tree(config: Config, clips: Clips, train: str) -> Tree:
    classes = tuple(range(clips.labels.max() + 1))
    if config["tree"] == "flat":
        return fan(classes)
    if config["tree"] == "random":
        return random_tree(classes, Random(config["tree_seed"]))
    rows = clips.subsets[train]
    poses = clips.keypoints[rows].reshape(len(rows), -1).astype(np.float32)
    means = np.stack([poses[clips.labels[rows] == label].mean(axis=0) for label in classes])
    return clustered_tree(classes, np.linalg.norm(means - means[:, None], axis=2), config["tree"])


def _job(config: Config, spec: Spec, clips: int, train: str) -> Job:
    def section(name: str, *keys: str) -> Config:
        return {key: config[f"{name}.{key}"] for key in keys}

    size = spec.network.sizes["tiny"]
    architecture = Architecture(
        **size.model_dump(exclude={"batch_size"}),
        **section("network", "pooling", "face_forward"),
        streams=tuple(config["network.streams"].split("+")),
    )
    recipe = Recipe(
        steps=max(_FEWEST_STEPS, _EPOCHS * clips // size.batch_size),
        **section("recipe", "learning_rate", "weight_decay"),
        augmentation=Augmentation(
            **section("recipe", "rotation", "turn", "stretch", "shortest_crop")
        ),
        warmup=IamWarmup(
            **section("iam", "frozen_share", "ramp_share", "ramp_shape", "rate_factor")
        ),
    )
    return Job(architecture=architecture, recipe=recipe, groups=(), train=train, score=train)


if __name__ == "__main__":
    kind, data, protocol, seconds = sys.argv[1:]
    print(json.dumps(search(kind, data, protocol, float(seconds))))
