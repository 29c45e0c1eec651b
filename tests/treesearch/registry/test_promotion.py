import csv
import html
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import psutil
import pytest
import requests
from commands import free_port, run, run_json, user_environment
from mlflow import MlflowClient
from safetensors.numpy import load_file, save_file

import treesearch
from treesearch.data.protocols import split
from treesearch.errors import UserError
from treesearch.workspace.search_folder import SearchFolder

# Loads a model where neither treesearch nor the search's libraries can be imported.
ALONE = """
import sys
sys.modules.update(dict.fromkeys(["treesearch", "trainables", "search_spaces", "ray", "optuna"]))
import mlflow.pyfunc, numpy
model = mlflow.pyfunc.load_model(sys.argv[1])
print(model.predict(numpy.load(sys.argv[2])[None]).to_json(orient="records"))
"""


@pytest.fixture(scope="module")
def package(workspace, promoted):
    client = MlflowClient(workspace.tracking_uri, workspace.tracking_uri)
    location = client.get_model_version_download_uri("actions", promoted["version"])
    return Path(requests.utils.unquote(location.removeprefix("file://")))


@pytest.fixture(scope="module")
def predictions(workspace, generated, promoted):
    arguments = (promoted["model_uri"], "manifest", generated / "manifest.csv", "--explain")
    return {p["clip"]: p for p in run_json(workspace.root, "predict", *arguments)["predictions"]}


def test_predict_gives_exactly_the_reported_test_accuracy(workspace, searched, predictions):
    dataset = treesearch.open_dataset("toy", workspace.root)
    right = [
        predictions[dataset.clips[row]]["label"] == dataset.classes[dataset.labels[row]]
        for row in split(dataset).folds[0].test
    ]
    assert len(predictions) == 144 and np.mean(right) == searched.facts["test"]["fused"]


def test_a_path_ends_at_the_label_and_multiplies_to_its_probability(predictions):
    for found in predictions.values():
        steps = [step.rsplit(" ", 1) for step in found["path"].split(" > ")]
        assert steps[-1][0] == found["label"]
        assert np.prod([float(p) for _, p in steps]) == pytest.approx(
            found["probability"], abs=0.02
        )


def test_the_model_stands_alone(package, generated, predictions, tmp_path):
    copy = shutil.copytree(package, tmp_path / "model")
    command = [sys.executable, "-c", ALONE, copy, generated / "clip0001.npy"]
    [found] = json.loads(
        subprocess.run(command, capture_output=True, check=True, cwd=tmp_path).stdout
    )
    assert found["label"] == predictions["clip0001"]["label"]
    assert found["probability"] == pytest.approx(predictions["clip0001"]["probability"], abs=1e-4)
    suffixes = {path.suffix for path in package.rglob("*") if path.is_file()} - {".pyc"}
    assert suffixes == {"", ".html", ".json", ".md", ".py", ".safetensors", ".txt", ".yaml"}


def test_it_is_served_over_http_and_a_bad_request_is_told_why(
    package, generated, predictions, tmp_path
):
    port, clip = free_port(), np.load(generated / "clip0001.npy")
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", package, "-p", str(port)]
    environment = user_environment(
        tmp_path, MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI=""
    )
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    server = psutil.Popen([*command, "--env-manager", "local"], env=environment, cwd=tmp_path)

    def post(inputs):
        url = f"http://127.0.0.1:{port}/invocations"
        return requests.post(url, json={"inputs": inputs.tolist()}, timeout=60)

    try:
        for _ in range(240):
            try:
                answer = post(np.concatenate([clip, 0 * clip])[None])
                break
            except requests.ConnectionError:
                time.sleep(0.5)
        assert answer.json()["predictions"][0]["path"] == predictions["clip0001"]["path"]
        for bad, reason in (
            (clip[None, :, :, :9], "does not match"),
            (0 * clip[None], "Nobody is in"),
        ):
            answer = post(bad)
            assert answer.status_code == 400 and reason in answer.json()["message"]
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()


def test_the_version_has_a_card_and_its_run(workspace, searched, promoted):
    client = MlflowClient(workspace.tracking_uri, workspace.tracking_uri)
    version = client.get_model_version_by_alias("actions", "champion")
    assert version.run_id == searched.facts["run_id"]
    assert f"| Fused tree | {searched.facts['test']['fused']:.1%} |" in version.description
    assert "research only: it is no diagnosis" in version.description
    assert all(name in html.unescape(version.description) for name in searched.facts["classes"])
    assert "<script" not in version.description and "\\" not in version.description
    assert "skeleton actions" in client.get_registered_model("actions").description
    assert treesearch.promote("first", model="actions", workspace=workspace.root) == promoted


def test_the_logged_model_has_a_name_its_figures_and_its_version(workspace, searched, package):
    client = MlflowClient(workspace.tracking_uri, workspace.tracking_uri)
    logged = client.get_logged_model(package.parent.name)
    assert logged.name == "actions from first"
    assert {m.key: m.value for m in logged.metrics}["test/accuracy"] == searched.facts["test"][
        "fused"
    ]
    assert json.loads(logged.tags["mlflow.modelVersions"]) == [{"name": "actions", "version": 1}]


@pytest.mark.parametrize("registered", [True, False])
def test_an_exported_model_predicts_without_its_workspace(
    workspace, generated, promoted, predictions, tmp_path, registered
):
    uri = promoted["model_uri"] if registered else workspace.root / "searches/first/result-1/model"
    folder = treesearch.export(uri, out=tmp_path / "new" / "model", workspace=workspace.root)[
        "path"
    ]
    manifest = generated / "manifest.csv"
    found = treesearch.predict(folder, "manifest", manifest, workspace=tmp_path / "none")
    assert {p["clip"]: p["label"] for p in found["predictions"]} == {
        clip: p["label"] for clip, p in predictions.items()
    }
    table = mlflow.pyfunc.load_model(folder).predict(np.load(generated / "clip0001.npy")[None])
    assert table["label"][0] == predictions["clip0001"]["label"]
    with pytest.raises(UserError, match="left as it is"):
        treesearch.export(uri, out=tmp_path, workspace=workspace.root)


def test_the_alias_moves_only_to_the_better_and_can_move_back(workspace, weaker):
    def promote(search, **options):
        return treesearch.promote(search, model="gated", workspace=workspace.root, **options)[
            "version"
        ]

    assert [promote("weaker"), promote("first")] == [1, 2]
    with pytest.raises(
        UserError, match=r"(?s)holder: +search first.*candidate: search weaker.*--force"
    ):
        promote("weaker")
    assert promote("weaker", force=True) == 3
    assert run_json(workspace.root, "rollback", "gated")["version"] == 2
    assert treesearch.rollback("gated", workspace=workspace.root)["version"] == 1
    with pytest.raises(UserError, match="No earlier version"):
        treesearch.rollback("gated", workspace=workspace.root)


def altered_copy(workspace, name, **changes):
    folder = SearchFolder(workspace, name)
    shutil.copytree(SearchFolder(workspace, "first").path, folder.path)
    folder.write(folder.read().model_copy(update={"name": name} | changes))
    return folder


def test_a_tree_from_another_split_cannot_be_compared(workspace, promoted):
    altered_copy(workspace, "resplit", split_digest="another")
    with pytest.raises(UserError, match="another split"):
        treesearch.promote("resplit", model="actions", workspace=workspace.root)


def test_a_model_that_predicts_differently_is_not_registered(workspace, searched):
    path = altered_copy(workspace, "damaged").results(1) / "model" / "weights.safetensors"
    weights = load_file(path)
    save_file(weights | {"encoders.0/head.weight": -weights["encoders.0/head.weight"]}, path)
    with pytest.raises(UserError, match="differs from the search's own predictions"):
        treesearch.promote("damaged", model="damaged", workspace=workspace.root)
    with pytest.raises(UserError, match="no registered model"):
        treesearch.rollback("damaged", workspace=workspace.root)


def test_a_newer_format_is_refused_by_name(workspace, searched):
    folder = altered_copy(workspace, "future", format=99)
    with pytest.raises(UserError, match="format version 99"):
        treesearch.status("future", workspace=workspace.root)
    shutil.rmtree(folder.path)


def test_mistakes_in_predict_are_named(workspace, generated, promoted, tmp_path):
    done = run(workspace.root, "predict", "models:/actions@best", "manifest", generated)
    assert done.returncode == 2 and "The registry has models:/actions@champion" in done.stderr
    np.save(tmp_path / "other.npy", np.ones((9, 25, 3)))
    with (tmp_path / "m.csv").open("w") as file:
        csv.writer(file).writerows([["path"], ["other.npy"]])
    with pytest.raises(UserError, match="25 joints"):
        treesearch.predict(
            "models:/actions/1", "manifest", tmp_path / "m.csv", workspace=workspace.root
        )
