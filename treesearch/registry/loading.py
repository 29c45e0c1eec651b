"""Finds a model by its URI."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treesearch.errors import UserError
from treesearch.workspace import Workspace


@contextmanager
def model_files(uri: str, workspace: Workspace) -> Iterator[Path]:
    """The folder with a model's facts and weights."""
    with model_source(uri, workspace) as folder:
        yield files_in(folder)


def files_in(source: Path) -> Path:
    return source / "data" / "model" if is_package(source) else source


@contextmanager
def model_source(uri: str, workspace: Workspace) -> Iterator[Path]:
    """The folder that `uri` names: an MLflow model, or the `model` folder of a search's result."""
    if uri.startswith("models:/"):
        with tempfile.TemporaryDirectory() as scratch:
            yield _download(uri, workspace, scratch)
    elif (folder := Path(uri).expanduser()).is_dir():
        yield folder
    else:
        raise UserError(f"{uri!r} is no model. Give models:/NAME@ALIAS, or a model's folder.")


def is_package(folder: Path) -> bool:
    return (folder / "MLmodel").is_file()


def _download(uri: str, workspace: Workspace, target: str) -> Path:
    # Imported here, since MLflow takes seconds to load and a folder does not need it.
    from mlflow.artifacts import download_artifacts
    from mlflow.exceptions import MlflowException

    from treesearch.tracking.client import explained, known_models, open_client

    name, by_alias, alias = uri.removeprefix("models:/").partition("@")
    workspace = workspace.of("model", name.partition("/")[0])
    client, _ = open_client(workspace)
    with explained(workspace):
        try:
            if by_alias:
                version = client.get_model_version_by_alias(name, alias)
            else:
                version = client.get_model_version(*name.partition("/")[::2])
            location = client.get_model_version_download_uri(version.name, version.version)
        except MlflowException as error:
            if error.error_code == "PERMISSION_DENIED":
                raise
            raise UserError(f"There is no model {uri}. {known_models(client)}") from error
        return Path(
            download_artifacts(location, dst_path=target, tracking_uri=client.tracking_uri)
        )
