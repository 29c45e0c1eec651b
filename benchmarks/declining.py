"""How many real test clips a model would skip, and how many spoilt ones. It trains nothing."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from treesearch.data.dataset import Dataset, open_dataset
from treesearch.data.layout import Layout
from treesearch.data.protocols import split
from treesearch.model.training_range import TrainingRange

_FEW_CLIPS, _DRAWS, _SPOILT_CLIPS = 36, 5, 60


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks declining", description=__doc__)
    parser.add_argument("datasets", nargs="+", help="Imported datasets.")
    parser.add_argument("--workspace", type=Path)
    options = parser.parse_args(arguments)
    return {name: _case(open_dataset(name, options.workspace)) for name in options.datasets}


def _case(dataset: Dataset) -> dict[str, Any]:
    """Percentages of clips skipped."""
    fold, layout, random = split(dataset).folds[0], dataset.layout, np.random.default_rng(0)
    clips, training = list(dataset.iter_keypoints()), np.union1d(fold.train, fold.val)
    test = [clips[row] for row in fold.test]

    def learned(rows: np.ndarray) -> TrainingRange:
        labels = [dataset.classes[label] for label in dataset.labels[rows]]
        return TrainingRange.of([clips[row] for row in rows], labels, layout, windowed=False)

    def skipped(known: TrainingRange, among: list[np.ndarray]) -> float:
        return round(100 * float(np.mean([bool(o) for o in known.objections(among, layout)])), 1)

    whole, some = learned(training), test[:: len(test) // _SPOILT_CLIPS + 1]
    few = [learned(random.permutation(training)[:_FEW_CLIPS]) for _ in range(_DRAWS)]
    return {
        "test clips": len(test),
        "real": skipped(whole, test),
        f"real, after {_FEW_CLIPS} training clips": [skipped(known, test) for known in few],
    } | {
        name: skipped(whole, [spoil(clip) for clip in some])
        for name, spoil in faults(layout, random).items()
    }


def faults(
    layout: Layout, random: np.random.Generator
) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    axes, up = list(range(len(layout.axes))), "xyz".index(layout.up[-1])
    legs = [
        any(part in joint.lower() for part in ("knee", "ankle", "foot", "toe", "heel", "leg"))
        for joint in layout.joints
    ]

    def still(clip: np.ndarray) -> np.ndarray:
        """The first pose, with a tracker's jitter of about 3 mm on a person."""
        bodies = clip[0, :, :, : layout.dimensions]
        size = np.nanmax(np.fmax.reduce(bodies, axis=1) - np.fmin.reduce(bodies, axis=1))
        return (clip[:1] + random.normal(0, size / 500, clip.shape)).astype(np.float32)

    def turned(clip: np.ndarray) -> np.ndarray:
        other = 3 - up if layout.dimensions == 3 else 0
        return clip[..., [{up: other, other: up}.get(axis, axis) for axis in axes]]

    return {
        "one frame": lambda clip: clip[:1],
        "still": still,
        "ten minutes": lambda clip: clip[np.arange(18_000) % len(clip)],
        "upside down": lambda clip: clip * np.where(np.equal(axes, up), -1, 1).astype(np.float32),
        "another axis up": turned,
        "joints shuffled": lambda clip: clip[:, :, random.permutation(len(layout.joints))],
    } | (
        {"no legs": lambda clip: np.where(np.array(legs)[:, None], np.nan, clip)}
        if any(legs)
        else {}
    )
