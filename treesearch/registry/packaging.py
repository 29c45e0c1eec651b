"""Writes a search's tree as an MLflow model that stands alone."""

import re
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import mlflow.pyfunc
import numpy as np

from trainables.job import digest
from treesearch.data.layout import Layout
from treesearch.model.pyfunc import SIGNATURE

_LOADER = "treesearch.model.pyfunc"
_OWN_IMPORT = re.compile(r"^from ((?:treesearch|trainables|search_spaces)\.[\w.]+) import", re.M)
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "safetensors", "torch")
_EXAMPLE_FRAMES = 4


def write_package(tree: Path, layout: Layout, card: str, target: Path) -> None:
    """`tree` is a saved `TreeModel`. The package carries the code that prediction needs."""
    joints, axes = len(layout.joints), len(layout.axes)
    # Random numbers: never anyone's clip.
    example = np.random.default_rng(0).uniform(0.5, 1, (1, _EXAMPLE_FRAMES, 1, joints, axes))
    with tempfile.TemporaryDirectory() as scratch:
        code = _bundle_code(Path(scratch))
        mlflow.pyfunc.save_model(
            str(target),
            loader_module=f"{code.name}.{_LOADER}",
            data_path=str(tree),
            code_paths=[str(code)],
            signature=SIGNATURE,
            input_example=example.round(2).astype(np.float32),
            # Without its local part, such as +cpu, a version is on PyPI.
            pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _REQUIREMENTS],
        )
    (target / "MODEL_CARD.md").write_text(card, encoding="utf-8")


def _bundle_code(folder: Path) -> Path:
    """Copy the loader and all that it imports into one package, named by its content, so that
    it clashes neither with an installed treesearch nor with another release's model."""
    sources: dict[str, str] = {}
    waiting = [_LOADER]
    while waiting:
        if (module := waiting.pop()) not in sources:
            spec = find_spec(module)
            assert spec and spec.origin
            sources[module] = Path(spec.origin).read_text(encoding="utf-8")
            waiting += _OWN_IMPORT.findall(sources[module])
    package = folder / f"treesearch_model_{digest(sources)[:12]}"
    for module, source in sources.items():
        path = package.joinpath(*module.split(".")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_OWN_IMPORT.sub(rf"from {package.name}.\1 import", source), "utf-8")
    for directory in (package, *package.glob("**/")):
        (directory / "__init__.py").touch()
    return package
