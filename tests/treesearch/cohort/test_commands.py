"""Table 5 on a real Ray and MLflow, and then what users do with one of its studies."""

import csv
import re
from pathlib import Path

import pytest
from commands import run, run_json, search_arguments
from records import runs_of, unfinished

import treesearch
from treesearch.workspace.search_folder import SearchFolder


@pytest.fixture(scope="module")
def manifest(interviews):
    return interviews("interviews", 20)


@pytest.fixture(scope="module")
def table(workspace, manifest):
    changes = {"encoders.voters": 1, "recipe.max_epochs": 2, "study.trials": 4}
    arguments = search_arguments("study", "interviews", **changes)[2:]
    return run_json(workspace.root, "search", "table5", *arguments)["table"]


@pytest.fixture(scope="module")
def model(workspace, table):
    return treesearch.promote("study.iam", model="study", workspace=workspace.root)["model_uri"]


def test_table_5_has_each_fold_without_and_with_the_iam(workspace, table):
    assert table["columns"] == ["without IAM", "IAM"]
    assert list(table["rows"]) == [*(f"Fold {number}" for number in range(1, 6)), "Mean"]
    assert unfinished(SearchFolder(workspace, "study.iam")) == []
    compared = treesearch.compare(table["searches"], workspace=workspace.root)
    assert [row["search"] for row in compared["searches"]] == table["searches"]


def test_each_networks_run_has_its_warm_up_and_loss_weights(workspace, table):
    runs = runs_of(SearchFolder(workspace, "study.iam"))
    networks = [run.data.params for run in runs if run.data.tags["kind"] == "encoder"]
    assert networks and {own["ms2l.jigsaw_weight"] for own in networks} == {"0"}
    assert all(own["iam.mode"] == "mirror" and "iam.ramp_shape" in own for own in networks)


def test_the_summary_and_the_report_show_the_confounds_and_claim_no_diagnosis(workspace, table):
    report = treesearch.report("study.iam", workspace=workspace.root)["report"]
    for text in (run(workspace.root, "status", "study.iam").stdout, Path(report).read_text()):
        assert "Confounds alone" in text and "no diagnosis" in text


def test_the_model_gives_one_answer_for_each_participant(workspace, manifest, model):
    found = treesearch.predict(model, "manifest", manifest, explain=True, workspace=workspace.root)
    rows = found["predictions"]
    assert [row["clip"] for row in rows] == [f"participant{n:03}" for n in range(1, 21)]
    assert all(len(row["clips"]) == 3 for row in rows) and "no diagnosis" in found["use"]
    assert all((row["positive_probability"] > 0.5) == (row["label"] == "ASD") for row in rows)
    assert ">" not in rows[0]["path"] and rows[0]["path"].startswith("P(ASD) = ")


def test_participants_and_paths_stay_out_of_mlflow(workspace, manifest, model):
    tracked = [path for path in (workspace.root / "mlflow").rglob("*") if path.is_file()]
    assert any(path.name == "weights.safetensors" for path in tracked)
    for path in tracked:
        held = path.read_bytes()
        assert (
            not re.search(rb"(?<!per_)participant0", held)
            and manifest.parent.name.encode() not in held
        ), path
    scores = SearchFolder(workspace, "study.iam").results(1) / "participants.csv"
    assert len(list(csv.DictReader(scores.read_text("utf-8-sig").splitlines()))) == 20


def test_the_demo_names_the_command_that_takes_the_flag_it_advises(tmp_path, manifest):
    layout = manifest.with_name("layout.yaml")
    treesearch.import_dataset(
        "manifest", manifest, name="demo-ados", layout=layout, workspace=tmp_path
    )
    with pytest.raises(treesearch.UserError, match=r"(?s)--replace.*treesearch import manifest"):
        treesearch.demo(ados=True, workspace=tmp_path)
