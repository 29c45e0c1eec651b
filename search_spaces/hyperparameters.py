"""The Optuna spaces of encoders and nodes. Parameters are named as in the spec."""

from typing import Any

import optuna

from search_spaces.dimensions import allows, choices, suggest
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
SELF_TRAINING = "recipe.self_training"
ENCODER_SETTINGS = (*_ALWAYS, *_WITH_IAM, *_WITH_MS2L, SELF_TRAINING)
_ZERO_WHEN_OFF = (*_WITH_MS2L[:3], "iam.frozen_share", "iam.ramp_share", "iam.rate_factor")
SCREENED_SETTINGS = (*_WITH_IAM, "ms2l.mode", *_WITH_MS2L)
NODE_SETTINGS = ("nodes.shared_blocks", "nodes.learning_rate")


def suggest_encoder(trial: optuna.Trial, spec: Spec, unlabelled: bool = False) -> Settings:
    settings = _suggest_all(trial, spec, _ALWAYS + (SELF_TRAINING,) * unlabelled)
    if settings["iam.mode"] != "off":
        settings |= _suggest_all(trial, spec, _WITH_IAM)
    if settings["ms2l.mode"] != "off":
        settings |= _suggest_all(trial, spec, _WITH_MS2L)
    return settings


def suggest_node(trial: optuna.Trial, spec: Spec) -> Settings:
    """A node starts from a trained network, so MS²L is beside its labels or not at all."""
    settings = _suggest_all(trial, spec, NODE_SETTINGS + _WITH_IAM)
    modes = choices(spec.ms2l.mode)
    offered = ["off"] * (modes != ["joint"]) + ["joint"] * ("joint" in modes)
    settings["ms2l.mode"] = suggest(trial, "ms2l.mode", offered if offered[1:] else offered[0])
    if settings["ms2l.mode"] != "off":
        settings |= _suggest_all(trial, spec, _WITH_MS2L)
    return settings


def section_of(settings: Settings, section: str) -> Settings:
    """A section's settings, but for its mode, without the section's name."""
    return {
        name.removeprefix(f"{section}."): value
        for name, value in settings.items()
        if name.startswith(f"{section}.") and name != f"{section}.mode"
    }


def with_zeros(settings: Settings) -> Settings:
    """The settings of a part that is off are 0, since MLflow plots a missing one at the top."""
    return dict.fromkeys(_ZERO_WHEN_OFF, 0.0) | settings


def first_trials(spec: Spec, names: tuple[str, ...]) -> list[Settings]:
    """The spec's known good settings, less what its space forbids."""
    return [
        {n: point[n] for n in names if n in point and allows(spec.setting(n), point[n])}
        for point in spec.encoders.first_trials
    ]


def _suggest_all(trial: optuna.Trial, spec: Spec, names: tuple[str, ...]) -> Settings:
    return {name: suggest(trial, name, spec.setting(name)) for name in names}
