"""What users do in the MLflow UI stays done, and a search that fails says why."""

import shutil
from dataclasses import replace

import pytest
from planted import planted
from records import runs_of
from stand_ins import fold_context, roomy_plan

from dashboards.trial_tables import trial_rows
from treesearch.errors import UserError
from treesearch.search.importance import trial_points
from treesearch.search.stages.encoders import encoder_study, search_encoders
from treesearch.tracking.client import open_client
from treesearch.tracking.delivery import catch_up, catch_up_unless_deleted
from treesearch.tracking.tracker import Tracker
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder


@pytest.fixture
def folder(workspace, searched, tmp_path):
    for part in ("mlflow", "searches/first"):
        shutil.copytree(workspace.root / part, tmp_path / part)
    return SearchFolder(Workspace.locate(tmp_path), "first")


def runs_after_ui(folder):
    client, experiment = open_client(folder.workspace)
    catch_up_unless_deleted(folder, client, experiment)
    everywhere = [one.experiment_id for one in client.search_experiments()]
    return {run.info.run_id for run in client.search_runs(everywhere, "tags.search = 'first'")}


def test_a_renamed_experiment_stays_the_only_one(folder):
    before, (client, experiment) = runs_after_ui(folder), open_client(folder.workspace)
    client.rename_experiment(experiment, "our paper")
    assert runs_after_ui(folder) == before and open_client(folder.workspace)[1] == experiment


def test_a_deleted_search_comes_back_only_when_it_is_asked_for(folder):
    before, (client, _) = runs_after_ui(folder), open_client(folder.workspace)
    for run_id in before:
        client.delete_run(run_id)
    assert runs_after_ui(folder) == set()
    catch_up(folder, folder.read())
    assert runs_after_ui(folder) == before


def test_a_deleted_experiment_stays_deleted(folder):
    client, experiment = open_client(folder.workspace)
    client.delete_experiment(experiment)
    assert runs_after_ui(folder) == set() and open_client(folder.workspace)[1] != experiment


def test_a_stopped_trial_has_its_last_loss_and_a_part_that_is_off_weighs_0(workspace, folder):
    tracker, plan = Tracker(folder.read(), folder), roomy_plan()
    changes = {"ms2l.mode": "off", "encoders.ridge": "false", "encoders.trials": 4}
    each_worse = planted(lambda recipe: 1.5 + recipe.seed)
    arguments = (workspace, folder.path / "other.journal", "toy")
    with fold_context(*arguments, workers=each_worse, **changes) as (context, _):
        search_encoders(replace(context, tracker=tracker), plan)
        rows = trial_rows([dict(point) for point in trial_points(encoder_study(context, plan))])
    tracker.close("finished")
    stopped = [run.data for run in runs_of(folder) if run.data.tags["outcome"] == "stopped early"]
    assert sorted(run.metrics["val/log_loss"] for run in stopped) == [3.5, 4.5]
    assert {run.params["ms2l.motion_weight"] for run in stopped} == {"0"}
    assert [(row[1], row[3]) for row in rows[3:]] == [("off", "stopped early")] * 2


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (UserError("Lower the learning rate."), "Lower the learning rate."),
        (UserError("/home/a b c/secret.npy: 'secret' is odd."), "… … is odd."),
        (OSError(28, "No space left on device", "/secret"), "No space left on device."),
        (KeyError("secret"), "KeyError."),
    ],
)
def test_a_failed_search_gives_its_reason_without_paths_or_ids(folder, error, reason):
    tracker = Tracker(record := folder.read(), folder)
    try:
        raise error
    except Exception:
        tracker.close("failed")
    run = open_client(folder.workspace)[0].get_run(record.run_id)
    assert f"\n\nThe search failed: {reason}" in run.data.tags["mlflow.note.content"]
    assert run.info.status == "FAILED" and "secret" not in str(run.data.tags)
