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
