"""Adds, lists and removes the versions of registered models."""

import json
import re
import shutil
import time
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric
from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from treesearch.registry.card import CARD, model_summary
from treesearch.tracking.client import explained, if_present, open_client
from treesearch.tracking.events import DESCRIPTION_TAG
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import Result


def register(
    client: MlflowClient,
    model: str,
    package: Path,
    record: SearchRecord,
    result: Result,
    tags: dict[str, str],
) -> ModelVersion:
    """Log the package under the search's run, with its figures, as a new version of `model`."""
    run = client.get_run(str(record.run_id)).info
    name, step = f"{model} from {record.name}".replace(".", "-"), result.number - 1
    params = {"search": record.name, "result": str(result.number), "protocol": record.protocol}
    card = (package / CARD).read_text(encoding="utf-8")
    about = {DESCRIPTION_TAG: card}
    logged = client.create_logged_model(run.experiment_id, name, run.run_id, about, params)
    client.log_model_artifacts(logged.model_id, str(package))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.run_id, [LoggedModelOutput(logged.model_id, step)])
    now, dataset = round(time.time() * 1000), (record.dataset, record.fingerprint[:12])
    figures = {key: value for key, value in result.metrics().items() if value is not None}
    client.log_batch(
        run.run_id,
        [Metric(k, v, now, step, logged.model_id, *dataset) for k, v in figures.items()],
    )
    registered = registered_model(client, model) or client.create_registered_model(model)
    if not registered.description:
        client.update_registered_model(model, model_summary(record, result))
    files = f"#/experiments/{run.experiment_id}/models/{logged.model_id}/artifacts"
    # Given the model's own URI, MLflow would look for it in the current folder's database.
    version = client.create_model_version(
        model,
        logged.artifact_location,
        run.run_id,
        tags,
        description=f"[This version's files, with its own report.html]({files})\n\n{card}",
        model_id=logged.model_id,
    )
    # Without this tag, the UI calls the logged model "Not registered".
    link = json.dumps([{"name": model, "version": version.version}])
    client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": link})
    return version


def registered_model(client: MlflowClient, model: str) -> RegisteredModel | None:
    with if_present():
        return client.get_registered_model(model)
    return None


def versions_of(client: MlflowClient, model: str | None = None) -> list[ModelVersion]:
    """Of one model or of all, oldest first."""
    found = client.search_model_versions(f"name = '{model}'" if model else None)
    return sorted(found, key=lambda version: (version.name, int(version.version)))


def delete_version(client: MlflowClient, version: ModelVersion, workspace: Workspace) -> None:
    """Its files go too, if they are in the workspace and no other version has them."""
    client.delete_model_version(version.name, version.version)
    logged = re.search(r"/models/(m-\w+)/artifacts$", version.source or "")
    if not logged or any(other.source == version.source for other in versions_of(client)):
        return
    model_id = logged[1]
    with if_present():
        client.delete_logged_model(model_id)
    if version.source == f"{workspace.artifacts_uri}/models/{model_id}/artifacts":
        shutil.rmtree(workspace.tracking / "artifacts" / "models" / model_id, ignore_errors=True)


def described_models(workspace: Workspace) -> list[dict[str, Any]]:
    client, _ = open_client(workspace)
    with explained(workspace):
        models, versions = client.search_registered_models(max_results=1000), versions_of(client)
    return [
        {
            "name": model.name,
            "aliases": {alias: int(number) for alias, number in model.aliases.items()},
            "versions": [
                {"version": int(version.version), "search": version.tags.get("search")}
                for version in versions
                if version.name == model.name
            ],
            "tracking_uri": workspace.shown_tracking_uri,
        }
        for model in models
    ]
