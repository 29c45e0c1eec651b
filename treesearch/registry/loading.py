"""Finds a model by its URI, and reads it."""

import tempfile
from pathlib import Path

from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException

from treesearch.errors import UserError
from treesearch.model.cohort_model import CohortModel, load_any
from treesearch.model.tree_model import TreeModel
from treesearch.tracking.client import explained, known_models, open_client
from treesearch.workspace import Workspace


def load_model(uri: str, workspace: Workspace) -> TreeModel | CohortModel:
    """Reads the model's data with this release's code; the code in the model is not run."""
    if not uri.startswith("models:/"):
        if not Path(uri).is_dir():
            raise UserError(f"{uri!r} is no model. Give models:/NAME@ALIAS, or a model's folder.")
        return load_any(Path(uri) / "data" / "model")
    name, by_alias, alias = uri.removeprefix("models:/").partition("@")
    workspace = workspace.of("model", name.partition("/")[0])
    client, _ = open_client(workspace)
    try:
        if by_alias:
            version = client.get_model_version_by_alias(name, alias)
        else:
            version = client.get_model_version(*name.partition("/")[::2])
        location = client.get_model_version_download_uri(version.name, version.version)
    except MlflowException as error:
        raise UserError(f"There is no model {uri}. {known_models(client)}") from error
    with tempfile.TemporaryDirectory() as scratch:
        with explained(workspace):
            copy = download_artifacts(location, dst_path=scratch, tracking_uri=client.tracking_uri)
        return load_any(Path(copy) / "data" / "model")
