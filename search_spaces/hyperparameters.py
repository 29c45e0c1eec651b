"""The Optuna spaces of encoders and nodes. Parameters are named as in the spec."""

from typing import Any

import optuna

from search_spaces.dimensions import allows, suggest
from search_spaces.spec import Spec

Settings = dict[str, Any]

_ALWAYS = (
    "network.streams",
    "network.pooling",
    "network.face_forward",
    "recipe.learning_rate",
    "recipe.weight_decay",
    "recipe.rotation",
    "recipe.turn",
    "recipe.stretch",
    "recipe.shortest_crop",
    "iam.mode",
    "ms2l.mode",
)
_WITH_IAM = ("iam.frozen_share", "iam.ramp_share", "iam.ramp_shape", "iam.rate_factor")
_WITH_MS2L = (
    "ms2l.motion_weight",
    "ms2l.jigsaw_weight",
    "ms2l.contrastive_weight",
    "ms2l.temperature",
    "ms2l.mask_ratio",
)
ENCODER_SETTINGS = (*_ALWAYS, *_WITH_IAM, *_WITH_MS2L)
NODE_SETTINGS = ("nodes.shared_blocks", "nodes.learning_rate")


def suggest_encoder(trial: optuna.Trial, spec: Spec) -> Settings:
    settings = _suggest_all(trial, spec, _ALWAYS)
    if settings["iam.mode"] != "off":
        settings |= _suggest_all(trial, spec, _WITH_IAM)
    if settings["ms2l.mode"] != "off":
        settings |= _suggest_all(trial, spec, _WITH_MS2L)
    return settings


def suggest_node(trial: optuna.Trial, spec: Spec) -> Settings:
    return _suggest_all(trial, spec, NODE_SETTINGS)


def first_trials(spec: Spec, names: tuple[str, ...]) -> list[Settings]:
    """The spec's known good settings, less what its space forbids."""
    return [
        {n: point[n] for n in names if n in point and allows(spec.setting(n), point[n])}
        for point in spec.encoders.first_trials
    ]


def _suggest_all(trial: optuna.Trial, spec: Spec, names: tuple[str, ...]) -> Settings:
    return {name: suggest(trial, name, spec.setting(name)) for name in names}
