"""A peer of `search`: stock Ray Tune, OptunaSearch and ASHA. It prints its test errors.

It trains one flat model: the product's own network with the product's own loop, over the same
space and from the same known good point, so that only the search differs. MS²L is off. Once its
time is up, the best trial is trained again on the training and validation clips, and tested.
"""

import sys
from typing import Any

import numpy as np
import optuna
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from search_spaces.hyperparameters import ENCODER_SETTINGS, first_trials, suggest_encoder
from search_spaces.loader import load_spec
from search_spaces.spec import Spec
from trainables.augmentation import Augmentation
from trainables.job import Clips, Job, Recipe
from trainables.network import Architecture
from trainables.schedules import IamWarmup
from trainables.scoring import score
from trainables.training import Training, to_device
from treesearch.cluster.embedded import running_ray
from treesearch.data.dataset import Dataset, open_dataset
from treesearch.evaluation.calibration import calibrated_losses
from treesearch.model.fusion import one_each
from treesearch.search.preparation import Selection

_EPOCHS, _RUNGS = 50, 4

Config = dict[str, Any]


class Trial:
    def __init__(self, config: Config, clips: Clips, train: str, seed: int) -> None:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        self._clips, self._keypoints = clips, to_device(clips, torch.device("cpu"))
        self._training = Training(_job(config, clips, train, seed), clips, self._keypoints)

    def scores(self, progress: float, subset: str) -> tuple[np.ndarray, np.ndarray]:
        """Train this far, and give the subset's logits and labels."""
        self._training.advance(progress)
        rows = self._clips.subsets[subset]
        scores = score(self._training.network, self._keypoints, rows=torch.tensor(rows))
        return scores.logits, self._clips.labels[rows]


def errors(dataset: Dataset, protocol: str | None, seconds: float, seed: int) -> int:
    clips, [names] = Selection.of(dataset, protocol).prepared()

    def objective(config: Config, clips: Clips) -> None:
        trial = Trial(config, clips, names.train, seed)
        for rung in range(1, _RUNGS + 1):
            losses = calibrated_losses(*trial.scores(rung / _RUNGS, names.val))
            tune.report({"loss": float(losses.mean())})

    first = first_trials(_spec(), ENCODER_SETTINGS)[:1]
    sampler = OptunaSearch(_suggest, "loss", "min", points_to_evaluate=first, seed=seed)
    with running_ray() as scratch:
        results = tune.Tuner(
            tune.with_parameters(objective, clips=clips),
            tune_config=tune.TuneConfig(
                search_alg=sampler,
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
    logits, labels = Trial(best, clips, names.train_and_val, seed).scores(1.0, names.test)
    return int((logits.argmax(axis=1) != labels).sum())


def _spec() -> Spec:
    return load_spec("auto", {"ms2l.mode": "off"})


def _suggest(trial: optuna.Trial) -> Config:
    return suggest_encoder(trial, _spec())


def _job(config: Config, clips: Clips, train: str, seed: int) -> Job:
    def section(name: str, *keys: str) -> Config:
        return {key: config[f"{name}.{key}"] for key in keys}

    size = _spec().network.sizes["tiny"]
    architecture = Architecture(
        **size.model_dump(exclude={"batch_size"}),
        **section("network", "pooling", "face_forward"),
        streams=tuple(config["network.streams"].split("+")),
    )
    recipe = Recipe(
        steps=_EPOCHS * len(clips.subsets[train]) // size.batch_size,
        seed=seed,
        **section("recipe", "learning_rate", "weight_decay"),
        augmentation=Augmentation(
            **section("recipe", "rotation", "turn", "stretch", "shortest_crop")
        ),
        warmup=IamWarmup(
            **section("iam", "frozen_share", "ramp_share", "ramp_shape", "rate_factor")
        ),
    )
    groups = one_each(tuple(range(clips.labels.max() + 1)))
    return Job(architecture=architecture, recipe=recipe, groups=groups, train=train, score=train)


if __name__ == "__main__":
    workspace, data, protocol, seconds, seed = sys.argv[1:]
    named = None if protocol == "null" else protocol
    print(errors(open_dataset(data, workspace), named, float(seconds), int(seed)))
