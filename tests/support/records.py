"""What Optuna and MLflow hold of a search."""

import optuna
from mlflow import MlflowClient

from search_spaces.studies import open_storage


def trials_of(folder):
    storage = open_storage(folder.workspace.optuna_url or folder.journal)
    own = [n for n in optuna.get_all_study_names(storage) if n.startswith(folder.read().id)]
    return [t for name in own for t in optuna.load_study(study_name=name, storage=storage).trials]


def runs_of(folder):
    client = MlflowClient(folder.workspace.tracking_uri)
    experiment = client.get_experiment_by_name("treesearch").experiment_id
    return client.search_runs([experiment], f"tags.search = '{folder.name}'")


def unfinished(folder):
    """The search's trials and runs that are still marked as running."""
    trials = [trial for trial in trials_of(folder) if trial.state.name == "RUNNING"]
    return trials + [run for run in runs_of(folder) if run.info.status == "RUNNING"]


def assert_complete(folder):
    """One finished parent with the result, and one scored run for every network's trial."""
    runs, record = runs_of(folder), folder.read()
    [parent] = [run for run in runs if run.data.tags["kind"] == "search"]
    assert (parent.info.run_id, parent.info.status) == (record.run_id, "FINISHED")
    assert record.result.test["fused"] in parent.data.metrics.values()
    networks = [run for run in runs if run.data.tags["kind"] in ("encoder", "node")]
    networks = [run for run in networks if run.data.tags.get("outcome") != "stopped early"]
    scored = [run.data.metrics.get("val/log_loss") for run in networks]
    completed = [t for t in trials_of(folder) if t.value is not None and "job" in t.user_attrs]
    assert completed and sorted(filter(None, scored)) == sorted(t.value for t in completed)
    assert unfinished(folder) == []
