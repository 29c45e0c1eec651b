"""Finds a search's runs in MLflow, where users may have renamed, moved or deleted things."""

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from treesearch.tracking.client import if_present
from treesearch.tracking.events import PARENT_TAG
from treesearch.tracking.views import search_views
from treesearch.workspace.record import SearchRecord

SEARCH_TAG = "mlflow.treesearch.search"


def find_run(client: MlflowClient, experiment: str, record: SearchRecord) -> Run | None:
    """The search's own run: one that is not deleted, if there is such."""
    own = f"tags.`{SEARCH_TAG}` = '{record.id}' and tags.kind = 'search'"
    runs = list(client.search_runs([experiment], own, ViewType.ALL))
    if not runs and record.run_id:
        with if_present():
            runs.append(client.get_run(record.run_id))
    return min(runs, key=is_deleted, default=None)


def children(
    client: MlflowClient,
    experiment: str,
    run_id: str,
    *conditions: str,
    view: int = ViewType.ACTIVE_ONLY,
) -> list[Run]:
    query = " and ".join([f"tags.`{PARENT_TAG}` = '{run_id}'", *conditions])
    runs = list(page := client.search_runs([experiment], query, view))
    while page.token:
        runs += (page := client.search_runs([experiment], query, view, page_token=page.token))
    return runs


def is_deleted(run: Run) -> bool:
    return bool(run.info.lifecycle_stage != "active")


def revived(client: MlflowClient, parent: Run) -> bool:
    """Restore a deleted search. False if its whole experiment was deleted."""
    if not is_deleted(parent):
        return True
    experiment, run_id = parent.info.experiment_id, parent.info.run_id
    if client.get_experiment(experiment).lifecycle_stage != "active":
        return False
    for run in (*children(client, experiment, run_id, view=ViewType.DELETED_ONLY), parent):
        client.restore_run(run.info.run_id)
    return True


def delete_runs(client: MlflowClient, record: SearchRecord, parent: Run) -> None:
    """Delete a search's runs as the UI does, and its saved views."""
    experiment = client.get_experiment(parent.info.experiment_id)
    for run in (*children(client, experiment.experiment_id, parent.info.run_id), parent):
        client.delete_run(run.info.run_id)
    if experiment.lifecycle_stage == "active":
        for key in search_views(record, parent.info.run_id).keys() & experiment.tags.keys():
            client.delete_experiment_tag(experiment.experiment_id, key)
