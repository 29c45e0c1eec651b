"""The MLflow client of a workspace."""

from filelock import FileLock
from mlflow import MlflowClient

from treesearch.workspace import Workspace

EXPERIMENT = "treesearch"


def open_client(workspace: Workspace) -> tuple[MlflowClient, str]:
    """The client, and the id of the experiment that holds every search."""
    workspace.tracking.mkdir(parents=True, exist_ok=True)
    # Two processes that both find no database would both build its tables.
    with FileLock(workspace.tracking / "setup.lock"):
        client = MlflowClient(workspace.tracking_uri, workspace.tracking_uri)
        experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            artifacts = (workspace.tracking / "artifacts").as_uri()
            # Without the tag, the UI opens on its pages for language-model traces.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(EXPERIMENT, artifacts, kind)
        if experiment.lifecycle_stage != "active":
            client.restore_experiment(experiment.experiment_id)
        return client, experiment.experiment_id


def known_models(client: MlflowClient) -> str:
    """A sentence for a message, on what the registry holds."""
    names = [
        f"models:/{model.name}@{alias}"
        for model in client.search_registered_models()
        for alias in model.aliases
    ]
    return f"The registry has {', '.join(names)}." if names else "Run `treesearch promote` first."
