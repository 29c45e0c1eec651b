"""Datasets in a workspace's storage.

`datasets/NAME.json` there names the file that holds the dataset. It is written last, so an
interrupted upload leaves the old dataset whole.
"""

import json
from pathlib import Path
from typing import Protocol

from treesearch.errors import UserError
from treesearch.workspace import Workspace

_FORMAT = 1


class DatasetFile(Protocol):
    name: str
    path: Path

    @property
    def identity(self) -> str: ...


def file_name(dataset: DatasetFile) -> str:
    return f"{dataset.name}.{dataset.identity}.parquet"


def publish(dataset: DatasetFile, workspace: Workspace, replace: bool = False) -> None:
    """Put a dataset in the storage, unless there is none or it is there already."""
    if not workspace.storage:
        return
    files, held = workspace.files(), stored_file(workspace, dataset.name)
    if held == (file := file_name(dataset)):
        return
    if held and not replace:
        raise UserError(
            f"A different dataset is already called {dataset.name!r} in {files.name}. Import "
            "under another --name, or with --replace and that storage configured."
        )
    files.upload(dataset.path, f"datasets/{file}")
    pointer = json.dumps({"format": _FORMAT, "file": file})
    files.write(f"datasets/{dataset.name}.json", pointer.encode())
    if held:
        files.delete(f"datasets/{held}")


def stored_file(workspace: Workspace, name: str) -> str | None:
    pointer = workspace.files().read(f"datasets/{name}.json")
    return json.loads(pointer)["file"] if pointer else None


def stored_names(workspace: Workspace) -> list[str]:
    names = workspace.files().names("datasets")
    return [name.removesuffix(".json") for name in names if name.endswith(".json")]
