import csv
import os
from pathlib import Path

import numpy as np
import pytest

from treesearch.api.datasets import import_dataset
from treesearch.data.dataset import open_dataset


@pytest.fixture
def person():
    """Make (frames, joints, 3) of somebody who stands at `x`, 3 m from the camera, and moves."""

    def make(seed, frames=40, x=0.0, height=1.7, motion=0.1, joints=25):
        rng = np.random.default_rng(seed)
        pose = rng.uniform([-0.12, 0, -0.05], [0.12, 1, 0.05], (joints, 3)) * height
        phases = rng.uniform(0, 6, (joints, 3))
        sway = motion * np.sin(np.arange(frames)[:, None, None] / 6 + phases)
        jitter = rng.normal(0, 0.002, sway.shape)
        return (pose + sway + jitter + [x, -0.9, 3]).astype(np.float32)

    return make


@pytest.fixture
def body():
    """Make (frames, joints, 3) of a layout's body that swings its limbs, in metres with y up."""
    rest = {
        **{"head": (0, 1.75), "nose": (0, 1.62), "neck": (0, 1.5), "thorax": (0, 1.45)},
        **{"spine": (0, 1.2), "pelvis": (0, 0.95), "mid_hip": (0, 0.95), "eye": (0.03, 1.66)},
        **{"ear": (0.08, 1.64), "shoulder": (0.18, 1.45), "hip": (0.1, 0.93)},
    }
    limbs = {
        **{"elbow": ("shoulder", 0.3), "wrist": ("elbow", 0.27), "knee": ("hip", 0.42)},
        **{"ankle": ("knee", 0.41), "heel": ("ankle", 0.05), "big_toe": ("ankle", 0.12)},
        "small_toe": ("big_toe", 0.03),
    }

    def make(layout, seed=0, frames=30):
        rng, joints = np.random.default_rng(seed), {}
        for side, sign in ("", 1), ("left_", 1), ("right_", -1):
            for name, (x, y) in rest.items():
                joints[side + name] = np.tile([sign * x, y, 3], (frames, 1))
            for name, (parent, length) in limbs.items():
                reach = 1.2 if name in ("elbow", "wrist") else 0.2
                angle = reach * (1 + np.sin(np.arange(frames) / 4 + rng.uniform(0, 6))) / 2
                step = np.stack([sign * np.sin(angle), -np.cos(angle), 0 * angle], axis=1)
                joints[side + name] = joints[side + parent] + length * step
        poses = np.stack([joints[name] for name in layout.joints], axis=1)
        return (poses + rng.normal(0, 0.002, poses.shape)).astype(np.float32)

    return make


@pytest.fixture
def read(manifest, load):
    """Import one pose file, and return its layout and its clip."""

    def make(path, **options):
        data = load("manifest", manifest([{"path": path, "label": "x"}]), replace=True, **options)
        return data.layout, next(data.iter_keypoints())

    return make


@pytest.fixture
def load(tmp_path):
    """Import a source and open the dataset."""

    def make(format, source, name="data", **options):
        import_dataset(format, source, name=name, workspace=tmp_path / "workspace", **options)
        return open_dataset(name, tmp_path / "workspace")

    return make


@pytest.fixture
def manifest(tmp_path):
    """Write a manifest from dictionaries. An array under `path` is saved as a file first."""

    def make(rows):
        rows = [dict(row) for row in rows]
        for number, row in enumerate(rows):
            if isinstance(row["path"], np.ndarray):
                np.save(tmp_path / f"c{number}.npy", row["path"])
                row["path"] = f"c{number}.npy"
        with (tmp_path / "manifest.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
            writer.writeheader()
            writer.writerows(rows)
        return tmp_path / "manifest.csv"

    return make


@pytest.fixture
def real():
    if not (folder := os.environ.get("TREESEARCH_REAL_DATA")):
        pytest.skip("TREESEARCH_REAL_DATA does not point to the public datasets")
    return Path(folder)
