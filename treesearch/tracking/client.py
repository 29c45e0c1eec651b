"""The MLflow client of a workspace."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from treesearch.errors import UserError
from treesearch.workspace import Workspace
from treesearch.workspace.config import without_secrets

EXPERIMENT = "treesearch"

# It prints the traceback of each error that it then raises.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


def open_client(workspace: Workspace) -> tuple[MlflowClient, str]:
    """The client, and the id of the experiment that holds every search."""
    workspace.tracking.mkdir(parents=True, exist_ok=True)
    # Two processes that both find no database would both build its tables.
    with FileLock(workspace.tracking / "setup.lock"), explained(workspace):
        client = MlflowClient(workspace.tracking_uri, workspace.tracking_uri)
        experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            served = workspace.tracking_uri.startswith("http")
            artifacts = None if served else (workspace.tracking / "artifacts").as_uri()
            # Without the tag, the UI opens on its pages for language-model traces.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(EXPERIMENT, artifacts, kind)
        if experiment.lifecycle_stage != "active":
            client.restore_experiment(experiment.experiment_id)
        return client, experiment.experiment_id


@contextmanager
def explained(workspace: Workspace) -> Iterator[None]:
    """Turn MLflow's failures into a message that names the server and the fix."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
        text = without_secrets(str(error))
        if "Invalid Host header" in text:
            problem = "refuses this host name. Add it, with its port, to its --allowed-hosts."
        elif "Max retries exceeded" in text or "timeout exception" in text:
            problem = "does not answer. Check the address, and that the server is running."
        else:
            problem = f"has failed: {text.partition('[SQL:')[0].strip()[:500]}"
        raise UserError(f"MLflow at {workspace.shown_tracking_uri} {problem}") from None


def known_models(client: MlflowClient) -> str:
    """A sentence for a message, on what the registry holds."""
    names = [
        f"models:/{model.name}@{alias}"
        for model in client.search_registered_models()
        for alias in model.aliases
    ]
    return f"The registry has {', '.join(names)}." if names else "Run `treesearch promote` first."
