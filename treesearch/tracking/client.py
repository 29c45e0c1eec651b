"""The MLflow client of a workspace."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from urllib.parse import unquote, urlsplit

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from treesearch.errors import UserError
from treesearch.tracking.database import usable_tracking_uri
from treesearch.tracking.views import experiment_tags
from treesearch.workspace import Workspace
from treesearch.workspace.config import without_secrets

EXPERIMENT = "treesearch"
# It marks the experiment, since users can change its name.
_OWN_TAG = "mlflow.treesearch.searches"

# It prints the traceback of each error that it then raises.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


def open_client(workspace: Workspace) -> tuple[MlflowClient, str]:
    """The client, and the id of the experiment that new searches go to."""
    with explained(workspace), usable_tracking_uri(workspace) as uri:
        client = MlflowClient(uri, uri)
        name = _experiment_name(workspace)
        mark = "true" if name == EXPERIMENT else hashlib.sha256(name.encode()).hexdigest()[:16]
        marked = client.search_experiments(filter_string=f"tags.`{_OWN_TAG}` = '{mark}'")
        experiment = marked[0] if marked else _named_experiment(client, workspace, name)
        for key, value in (experiment_tags() | {_OWN_TAG: mark}).items():
            if key not in experiment.tags:
                client.set_experiment_tag(experiment.experiment_id, key, value)
        return client, experiment.experiment_id


def _experiment_name(workspace: Workspace) -> str:
    """On a server with logins, only the user who has made an experiment may add to it."""
    server, user = urlsplit(workspace.tracking_uri), None
    if server.scheme in ("http", "https"):
        user = unquote(server.username or "") or os.environ.get("MLFLOW_TRACKING_USERNAME")
    return workspace.experiment or (f"{EXPERIMENT} of {user}" if user else EXPERIMENT)


def _named_experiment(client: MlflowClient, workspace: Workspace, first: str) -> Experiment:
    """An experiment that the user has deleted stays deleted, and keeps its name."""
    deleted = {experiment.name for experiment in client.search_experiments(ViewType.DELETED_ONLY)}
    names = (f"{first} {number}" if number > 1 else first for number in count(1))
    name = next(name for name in names if name not in deleted)
    artifacts = None if workspace.tracking_uri.startswith("http") else workspace.artifacts_uri
    return client.get_experiment_by_name(name) or client.get_experiment(
        client.create_experiment(name, artifacts)
    )


@contextmanager
def explained(workspace: Workspace) -> Iterator[None]:
    """Turn MLflow's failures into a message that names the server and the fix."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
        text = without_secrets(str(error))
        if "Invalid Host header" in text:
            problem = "refuses this host name. Add it, with its port, to its --allowed-hosts."
        elif re.search(r"UNAUTHENTICATED|error code 401|401 Client Error", text):
            problem = (
                "wants a login. Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or "
                "MLFLOW_TRACKING_TOKEN, to one that it knows."
            )
        elif re.search(r"PERMISSION_DENIED|error code 403|403 Client Error", text):
            problem = (
                "does not let this login do that. Ask the owner of the experiment or model for "
                "permission, or use your own. `experiment` in config.yaml names an experiment."
            )
        elif "Max retries exceeded" in text or "timeout exception" in text:
            problem = "does not answer. Check the address, and that the server is running."
        else:
            problem = f"has failed: {text.partition('[SQL:')[0].strip()[:500]}"
        raise UserError(f"MLflow at {workspace.shown_tracking_uri} {problem}") from None


@contextmanager
def if_present() -> Iterator[None]:
    """Leave the block if it asks MLflow for something that does not exist."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise


def known_models(client: MlflowClient) -> str:
    """A sentence for a message, on what the registry holds."""
    names = [
        f"models:/{model.name}@{alias}"
        for model in client.search_registered_models()
        for alias in model.aliases
    ]
    return f"The registry has {', '.join(names)}." if names else "Run `treesearch promote` first."
