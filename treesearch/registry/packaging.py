"""Writes a search's tree as an MLflow model that stands alone."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import numpy as np

from treesearch.data.layout import Layout
from treesearch.model.signature import SIGNATURE
from treesearch.registry.bundling import bundle_code
from treesearch.registry.card import CARD

_LOADER = "treesearch.model.pyfunc"
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "safetensors", "torch")
_EXAMPLE_FRAMES = 4


def write_package(tree: Path, layout: Layout, card: str, target: Path) -> None:
    """`tree` is a saved `TreeModel`. The package carries the code that prediction needs."""
    joints, axes = len(layout.joints), len(layout.axes)
    # Random numbers: never anyone's clip.
    example = np.random.default_rng(0).uniform(0.5, 1, (1, _EXAMPLE_FRAMES, 1, joints, axes))
    with tempfile.TemporaryDirectory() as scratch:
        code = bundle_code(_LOADER, Path(scratch))
        # Whatever the folder is called, it is `data/model` in the package.
        data = shutil.copytree(tree, Path(scratch) / "model", copy_function=shutil.copyfile)
        mlflow.pyfunc.save_model(
            str(target),
            loader_module=f"{code.name}.{_LOADER}",
            data_path=str(data),
            code_paths=[str(code)],
            signature=SIGNATURE,
            input_example=example.round(2).astype(np.float32),
            # Without its local part, such as +cpu, a version is on PyPI.
            pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _REQUIREMENTS],
        )
    if card:
        (target / CARD).write_text(card, encoding="utf-8")
