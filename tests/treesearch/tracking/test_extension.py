"""An extension that changes the result, on a real Ray and MLflow."""

import shutil
from pathlib import Path

import pytest
from commands import settings
from mlflow import MlflowClient
from records import runs_of

import treesearch
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder


def test_one_tree_is_chosen_and_a_version_keeps_its_own_report(workspace, weaker, tmp_path):
    for part in ("datasets", "networks", "searches/weaker"):
        shutil.copytree(workspace.root / part, tmp_path / part)
    folder = SearchFolder(home := Workspace.locate(tmp_path), "weaker")
    treesearch.promote("weaker", model="extended", workspace=tmp_path)
    first_report = (folder.results(1) / "report.html").read_bytes()
    # As if the budget, and not the spec, had cut it short, which would depend on the machine.
    record, more = folder.read(), {"encoders.trials": 2, "recipe.max_epochs": 16}
    record.spec |= more
    folder.write(record)
    overrides = settings(**more, **{"nodes.trials": 0})
    extended = treesearch.search(
        data="toy", name="weaker", budget="30m", overrides=overrides, workspace=tmp_path
    )
    loss = extended["val"]["fused_log_loss"]
    assert extended["times_tested"] == 2 and loss != weaker["val"]["fused_log_loss"]

    client, runs = MlflowClient(home.tracking_uri), runs_of(folder)
    [chosen] = [run for run in runs if run.data.tags.get("chosen") == "true"]
    for run in (chosen, client.get_run(extended["run_id"])):
        assert run.data.metrics["val/log_loss"] == pytest.approx(loss)
    sources = (run.info.artifact_uri, client.get_model_version("extended", "1").source)
    latest, kept = (
        Path(source.removeprefix("file://"), "report.html").read_bytes() for source in sources
    )
    assert kept == first_report != latest == (folder.results(2) / "report.html").read_bytes()
