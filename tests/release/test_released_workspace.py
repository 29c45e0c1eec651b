"""Today's code on a workspace that the release wrote, with `make_workspace.py`."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient
from records import runs_of, unfinished

import treesearch
from treesearch.cluster.embedded import running_ray
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder

FINISHED = ("voted", "routed", "stacked", "study")
DOCUMENTED = (
    "UserError clean compare demo import_dataset inspect_dataset predict promote report rollback "
    "search status submit ui"
)
# MLflow alone loads each model in turn, beside the installed treesearch.
WITH_MLFLOW = """
import sys, json, treesearch.model.tree_model, mlflow, numpy
uri, clip, *models = sys.argv[1:]
mlflow.set_tracking_uri(uri)
loaded = [mlflow.pyfunc.load_model(model) for model in models]
tables = [model.predict(numpy.load(clip)[None]) for model in loaded]
print(json.dumps([[table["label"][0], table["probability"][0]] for table in tables]))
"""


@pytest.fixture
def released(tmp_path, monkeypatch):
    """What the release said. Its workspace is the default one, in another folder than then."""
    with tarfile.open(Path(__file__).with_name("workspace.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREESEARCH_WORKSPACE", "workspace")
    return json.loads(Path("said.json").read_text())


def predicted(released, search, uri):
    manifest = Path(released["requests"][search]["data"], "manifest.csv")
    return treesearch.predict(str(uri), "manifest", manifest, explain=True)["predictions"]


def assert_predicts_as_released(released, search, uri):
    now, then = predicted(released, search, uri), released["predictions"][search]
    # A study's model may answer for each clip, or once for each participant.
    if search != "study":
        assert [(p["clip"], p["path"]) for p in now] == [(p["clip"], p["path"]) for p in then]
    assert [p["label"] for p in now] == [p["label"] for p in then]
    np.testing.assert_allclose(*([p["probability"] for p in ps] for ps in (now, then)), atol=1e-4)


def test_the_documented_python_names_work(released):
    from treesearch.data.dataset import open_dataset
    from treesearch.data.protocols import split

    assert all(callable(getattr(treesearch, name)) for name in DOCUMENTED.split())
    data = open_dataset("actions")
    fold = split(data).folds[0]
    sizes = {part: len(getattr(fold, part)) for part in ("train", "val", "test")}
    assert sizes == released["status"]["voted"]["folds"][0]["clips"]
    keypoints = data.keypoints(data.clips[fold.test[0]])
    assert (keypoints.dtype, keypoints.shape[2:]) == (np.float32, (15, 3))
    assert treesearch.inspect_dataset("interviews")["subjects"] == 10


def test_every_search_has_the_figures_that_it_had(released):
    kept = ("name", "state", "dataset", "protocol", "classes", "run_id", "networks_trained")
    for now in (searches := treesearch.status()["searches"]):
        then = released["status"][now["name"]]
        assert [now[key] for key in kept] == [then[key] for key in kept]
        assert (then["test"] or {}).items() <= (now["test"] or {}).items()
        assert now["tracking_uri"] == Workspace.locate().tracking_uri
    assert len(searches) == len(released["status"])
    rows = treesearch.compare(FINISHED[:3])["searches"]
    assert [row["fused"] for row in rows] == [
        released["status"][name]["test"]["fused"] for name in FINISHED[:3]
    ]


@pytest.mark.parametrize("search", ["voted", "study"])
def test_a_report_is_found_and_can_be_made_again(released, search):
    Path(treesearch.report(search)["report"]).unlink()
    html = Path(treesearch.report(search, out="copy.html")["report"]).read_text("utf-8")
    assert all(name in html for name in released["status"][search]["classes"])


@pytest.mark.parametrize("search", FINISHED)
def test_models_predict_what_they_did(released, search):
    assert_predicts_as_released(released, search, released["models"][search])
    assert_predicts_as_released(released, search, f"workspace/searches/{search}/result-1/model")


def test_a_search_is_promoted_again_and_both_packages_load_in_one_program(released):
    assert treesearch.promote("voted", model="actions")["version"] == 2
    assert treesearch.rollback("actions")["version"] == 1
    uri = treesearch.promote("voted", model="again")["model_uri"]
    assert_predicts_as_released(released, "voted", uri)

    first = released["predictions"]["voted"][0]
    arguments = [Workspace.locate().tracking_uri, f"actions/{first['clip']}.npy"]
    command = [sys.executable, "-c", WITH_MLFLOW, *arguments, "models:/actions/2", uri]
    answers = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert answers == [[first["label"], pytest.approx(first["probability"], abs=1e-4)]] * 2


def test_each_search_goes_on(released):
    """The stopped search is resumed, and two finished ones are extended."""
    with running_ray():
        for name, budget in (("stopped", None), ("voted", "30m"), ("study", "30m")):
            facts = treesearch.search(**released["requests"][name], budget=budget)
            assert (facts["state"], facts["times_tested"]) == ("finished", 2 if budget else 1)
            assert facts["run_id"] == released["status"][name]["run_id"]
            assert unfinished(SearchFolder(Workspace.locate(), name)) == []
    assert len(treesearch.status("stopped")["folds"]) == 5

    runs = runs_of(SearchFolder(Workspace.locate(), "voted"))
    trees = [run.data.tags for run in runs if run.data.tags["kind"] == "tree"]
    assert [tags["outcome"] for tags in trees if tags["chosen"] == "true"] == ["chosen"]
    assert any(tags["outcome"] == "superseded" for tags in trees)
    artifacts = MlflowClient(Workspace.locate().tracking_uri).list_artifacts(facts["run_id"])
    assert "report.html" in {artifact.path for artifact in artifacts}
    assert_predicts_as_released(released, "voted", released["models"]["voted"])
