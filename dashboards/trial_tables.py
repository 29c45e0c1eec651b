"""Trials by their MS²L loss weights and their IAM warm-up."""

from collections.abc import Mapping, Sequence
from typing import Any

Facts = Mapping[str, Any]

_ENDINGS = {"pruned": "stopped early", "fail": "failed"}
_MS2L = (
    "{ms2l[mode]}: motion {ms2l[motion_weight]:.2g}, jigsaw {ms2l[jigsaw_weight]:.2g}, "
    "contrastive {ms2l[contrastive_weight]:.2g}"
)
_WARMUP = (
    "{iam[mode]}: frozen for {iam[frozen_share]:.0%}, {iam[ramp_shape]} ramp over "
    "{iam[ramp_share]:.0%}, rate ×{iam[rate_factor]:.2g}"
)


def trial_rows(trials: Sequence[Facts]) -> list[list[str]]:
    """The best first. Empty for a record that has no settings."""
    finished = sorted((t for t in trials if t["state"] == "complete"), key=lambda t: t["log_loss"])
    rows = [
        [
            str(trial["number"]),
            *setting_cells(trial["settings"]),
            _ENDINGS.get(trial["state"]) or f"{trial['log_loss']:.3f}",
        ]
        for trial in (*finished, *(t for t in trials if t["state"] != "complete"))
        if trial["settings"]
    ]
    return [["Trial", "MS²L", "IAM warm-up", "Validation log-loss"], *rows] if rows else []


def setting_cells(settings: Facts) -> list[str]:
    return [_cell(settings, "ms2l", _MS2L), _cell(settings, "iam", _WARMUP)]


def _cell(settings: Facts, section: str, form: str) -> str:
    own = {k.partition(".")[2]: v for k, v in settings.items() if k.startswith(f"{section}.")}
    return "off" if own["mode"] == "off" else form.format_map({section: own})
