"""What each classifier made of each clip. It points at clips, so it stays in the workspace."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

CLASSIFIERS = ("fused", "hard", "oracle", "flat", "flat_ensemble", "flat_oracle")
BASELINES = ("flat", "flat_ensemble")
_GROUPS = "test-groups.npy"


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcomes:
    rows: np.ndarray
    """The clips' places in the dataset."""
    labels: np.ndarray
    predicted: np.ndarray
    """(clips, CLASSIFIERS)"""
    losses: np.ndarray
    """(clips, 3): the log-loss of the fused tree and of the two baselines."""
    confidence: np.ndarray
    """The fused tree's probability of what it predicted."""

    def correct(self, classifier: str) -> np.ndarray:
        return self.predicted[:, CLASSIFIERS.index(classifier)] == self.labels

    def where(self, kept: np.ndarray) -> Outcomes:
        return Outcomes(**{f.name: getattr(self, f.name)[kept] for f in fields(self)})

    def summary(self) -> dict[str, float]:
        figures = {name: float(self.correct(name).mean()) for name in CLASSIFIERS}
        losses = zip(("fused", *BASELINES), self.losses.mean(axis=0).tolist(), strict=True)
        return figures | {f"{name}_log_loss": loss for name, loss in losses}

    def save(self, results: Path, part: str, fold: int) -> None:
        """`part` is `val`, from before the refit, or `test`."""
        np.savez(
            _path(results, part, fold), **{f.name: getattr(self, f.name) for f in fields(self)}
        )


def load_outcomes(results: Path, part: str, folds: int) -> Outcomes:
    """The outcomes of all folds, one after another."""
    saved = [dict(np.load(_path(results, part, fold))) for fold in range(folds)]
    return Outcomes(
        **{f.name: np.concatenate([s[f.name] for s in saved]) for f in fields(Outcomes)}
    )


def save_groups(results: Path, groups: np.ndarray) -> None:
    """A number for each test clip of all folds, which those of one subject share."""
    np.save(results / _GROUPS, groups)


def load_groups(results: Path) -> np.ndarray | None:
    """None for a study, and for a search of an earlier release."""
    return np.load(results / _GROUPS) if (results / _GROUPS).exists() else None


def _path(results: Path, part: str, fold: int) -> Path:
    return results / f"{part}-{fold + 1}.npz"
