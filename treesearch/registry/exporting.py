"""Writes a model to a folder that needs no workspace."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from treesearch.errors import UserError
from treesearch.model.model_folder import read_layout
from treesearch.registry.loading import files_in, is_package, model_source
from treesearch.registry.packaging import write_package
from treesearch.workspace import Where, Workspace

_GRAPH = "model.onnx"


def export(
    model_uri: str | Path, *, out: str | Path, onnx: bool = False, workspace: Where = None
) -> dict[str, Any]:
    """Write an MLflow model to the new or empty folder `out`. `predict` and MLflow load it.

    With `onnx`, the folder also holds the whole tree as one graph for onnxruntime.
    """
    target = Path(out).expanduser().resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise UserError(f"{target} exists, and was left as it is. Give --out a new folder.")
    with model_source(str(model_uri), Workspace.locate(workspace)) as source:
        if target.is_relative_to(source.resolve()):
            raise UserError(f"{target} is inside the model. Give --out another folder.")
        target.parent.mkdir(parents=True, exist_ok=True)
        # The folder appears whole or not at all.
        with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
            package = Path(scratch) / "package"
            if is_package(source):
                shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                write_package(source, read_layout(source), "", package)
            if onnx:
                from treesearch.registry.onnx_graph.writer import write_onnx  # It loads PyTorch.

                write_onnx(files_in(source), package / _GRAPH)
            package.replace(target)
    size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
    graph = {"onnx": str(target / _GRAPH)} if onnx else {}
    return {"path": str(target), "model_uri": str(target), "bytes": size} | graph
