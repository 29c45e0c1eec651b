import re
from collections import Counter

import pytest
from mlflow import MlflowClient

from treesearch.tracking.node_keys import node_key


@pytest.fixture(scope="module")
def client(workspace):
    return MlflowClient(workspace.tracking_uri)


def runs_of(client, search, kind=None):
    runs = client.search_runs(["1"], f"tags.search = '{search}'")
    return [run for run in runs if kind in (None, run.data.tags["kind"])]


def test_one_parent_with_children_for_encoders_nodes_and_finalists(client, searched):
    runs, parent = runs_of(client, "first"), searched.facts["run_id"]
    kinds = Counter(run.data.tags["kind"] for run in runs)
    assert kinds == {"search": 1, "encoder": 3, "ridge": 1, "node": 3, "tree": 3}
    for run in runs:
        assert run.data.tags.get("mlflow.parentRunId", run.info.run_id) == parent
        assert (run.data.tags["dataset"], run.data.tags["protocol"]) == ("toy", "holdout")
        assert [used.dataset.name for used in run.inputs.dataset_inputs] == ["toy"]
        assert run.info.status == "FINISHED" and 0 <= run.data.metrics["val/accuracy"] <= 1


def test_the_parent_holds_the_results_the_spec_and_the_report(client, searched):
    run = client.get_run(searched.facts["run_id"])
    assert run.data.metrics["test/accuracy"] == searched.facts["test"]["fused"]
    assert run.data.metrics["test/flat_accuracy"] == searched.facts["test"]["flat"]
    assert run.data.params["spec.seed"] == "0" and "version.torch" in run.data.params
    artifacts = {artifact.path for artifact in client.list_artifacts(run.info.run_id)}
    assert artifacts == {"report.html", "result.json", "spec.json"}


def test_only_the_chosen_tree_has_test_figures_and_each_node_its_accuracy(client, searched):
    tested = [
        r for r in runs_of(client, "first") if any(k.startswith("test/") for k in r.data.metrics)
    ]
    assert sorted(run.data.tags["kind"] for run in tested) == ["search", "tree"]
    [tree] = [run for run in tested if run.data.tags.get("chosen") == "true"]
    assert tree.info.run_name.startswith("first: tree")
    classes = searched.facts["classes"]
    for node in searched.facts["folds"][0]["nodes"]:
        key = node_key([[classes[label] for label in side] for side in node["sides"]])
        assert tree.data.metrics.get(f"val/node/{key}") == node["val_accuracy"]


def test_a_node_has_one_key_in_every_search_and_no_two_nodes_share_one():
    assert node_key([["wave"], ["shake hands", "kick"]]) == "kick shake_hands vs wave"
    alike = [["a b"], ["a_b"], ["a|b"], ["a", "b"], list("abcd"), list("abce"), ["a" * 99]]
    keys = {node_key([side, ["抱っこ"]]) for side in alike}
    assert len(keys) == len(alike) and all(re.fullmatch(r"[\w -]{1,200}", key) for key in keys)


def test_encoders_have_learning_curves_and_their_warmup(client, searched):
    for run in runs_of(client, "first", "encoder"):
        assert len(client.get_metric_history(run.info.run_id, "curve/val_log_loss")) == 4
        assert {"iam.frozen_share", "iam.ramp_shape", "ms2l.mode"} <= set(run.data.params)


def test_searches_share_their_keys(client, searched, weaker):
    first, second = (client.get_run(facts["run_id"]).data for facts in (searched.facts, weaker))
    assert (set(first.metrics), set(first.params)) == (set(second.metrics), set(second.params))


def test_no_clip_id_or_data_path_reaches_mlflow(workspace, searched, promoted):
    files = [path for path in workspace.tracking.rglob("*") if path.is_file()]
    assert len(files) > 20
    for secret in (b"private-recordings", b"clip0001"):
        assert [path.name for path in files if secret in path.read_bytes()] == []
