"""Learns `auto`'s first trials from the public sets, and checks them by leaving each set out.

Candidates are the preset's own first trials and random draws from its space. Each trains briefly
on every set. They are then picked one by one, each time the one that most lowers the validation
log-loss of the vote, in which the ridge model takes part. No test clip is read.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import numpy as np
import optuna
import torch

import treesearch
from benchmarks.public_sets import SETS, USUAL
from search_spaces.hyperparameters import ENCODER_SETTINGS, Settings, first_trials, suggest_encoder
from search_spaces.loader import load_spec
from search_spaces.spec import Spec
from trainables.training import Training, to_device
from treesearch.evaluation.calibration import calibrated_losses, flat_temperature
from treesearch.search.jobs import standalone_job, trial_jobs
from treesearch.search.preparation import Selection
from treesearch.search.ridge_fits import RidgeFitter
from treesearch.search.stages.encoders import with_mirroring
from treesearch.workspace.record import Plan

# Added to each loss, so that a set which is nearly solved does not decide the ratios.
_LOSS_FLOOR = 0.03
_RIDGE_SHARE = 0.25
_RANDOM_PORTFOLIOS = 50


@dataclass(frozen=True, slots=True)
class _Scores:
    """Calibrated validation logits on one set."""

    labels: np.ndarray
    ridge: np.ndarray
    candidates: np.ndarray

    def loss(self, picked: Sequence[int]) -> float:
        networks = self.candidates[list(picked)].mean(axis=0)
        vote = _RIDGE_SHARE * self.ridge + (1 - _RIDGE_SHARE) * networks
        return float(np.log(calibrated_losses(vote, self.labels).mean() + _LOSS_FLOOR))


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks portfolio", description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=list(SETS), default=[*USUAL, "shrec21"])
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="Keep the scores here, and reuse those there.")
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    spec = load_spec("auto", {"ms2l.mode": "off"})
    count, candidates = len(spec.encoders.first_trials), _candidates(spec, options.draws)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        scores = {n: _scores(n, spec, candidates, options.steps, folder) for n in options.cases}
    drawn = [Random(n).sample(range(len(candidates)), count) for n in range(_RANDOM_PORTFOLIOS)]
    left_out = {}
    for name, own in scores.items():
        learned = own.loss(_picked([s for s in scores.values() if s is not own], count))
        others = {"preset": own.loss(range(count)), "random": fmean(map(own.loss, drawn))}
        left_out[name] = {k: round(float(np.exp(learned - v)), 3) for k, v in others.items()}
    return {
        "first_trials": [candidates[n] for n in _picked(list(scores.values()), count)],
        "loss_ratio_when_left_out": left_out,
        "mean_ratio": {k: fmean(r[k] for r in left_out.values()) for k in ("preset", "random")},
    }


def _candidates(spec: Spec, draws: int) -> list[Settings]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for point in (known := first_trials(spec, ENCODER_SETTINGS)):
        study.enqueue_trial(point)
    drawn = (suggest_encoder(study.ask(), spec) for _ in range(len(known) + draws))
    return [
        {k: float(f"{v:.2g}") if isinstance(v, float) else v for k, v in s.items()} for s in drawn
    ]


def _scores(
    name: str, spec: Spec, candidates: list[Settings], steps: int, folder: Path
) -> _Scores:
    if (kept := folder / f"{name}.npz").exists():
        return _Scores(**np.load(kept))
    dataset, protocol = (
        treesearch.open_dataset(SETS[name].imported(folder), folder),
        SETS[name].protocol,
    )
    plain, clips = standalone_job(dataset, size="tiny", steps=steps, protocol=protocol)
    selection = Selection.of(dataset, protocol)
    ridge = (
        RidgeFitter(clips, selection, selection.prepared()[1][:1], spec, False).folds[0].result()
    )
    plan, logits = Plan.model_construct(trial_steps=steps, most_steps=steps), []
    for number, settings in enumerate(candidates):
        _, job = trial_jobs(
            replace(plain, validate=False), settings, spec, number, plan, clips.skeleton
        )
        keypoints = to_device(clips, torch.device("cpu"))
        training = Training(with_mirroring(job, ridge.mirrored), clips, keypoints)
        training.advance(1.0)
        logits.append(training.result().scores.logits)
    labels = clips.labels[clips.subsets[plain.score]]
    first, *others = (
        z / flat_temperature(z, labels) for z in (ridge.fits[plain.train].logits, *logits)
    )
    np.savez(kept, labels=labels, ridge=first, candidates=others)
    return _Scores(labels, first, np.array(others))


def _picked(sets: Sequence[_Scores], count: int) -> list[int]:
    picked: list[int] = []
    for _ in range(count):
        left = [n for n in range(len(sets[0].candidates)) if n not in picked]
        picked.append(min(left, key=lambda n: sum(own.loss([*picked, n]) for own in sets)))
    return picked
