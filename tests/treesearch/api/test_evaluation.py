import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score
from typer.testing import CliRunner

import treesearch
from treesearch.cli import app
from treesearch.data.protocols import split
from treesearch.errors import UserError


@pytest.fixture(scope="module")
def toy(workspace):
    return treesearch.open_dataset("toy", workspace.root)


def some(toy, rows):
    clips = [toy.keypoints(toy.clips[row]) for row in rows]
    return clips, [toy.classes[toy.labels[row]] for row in rows]


def test_the_figures_are_scikit_learn_s_and_the_unseen_ones_the_search_s(
    workspace, generated, clip_table, toy, model, searched
):
    source = (model, "manifest", generated / "manifest.csv")
    scores = treesearch.evaluate(*source, workspace=workspace.root)
    guessed = [row["label"] for row in treesearch.predict(*source)["predictions"]]
    assert scores["macro_f1"] == f1_score(clip_table.label, guessed, average="macro")
    recalls = recall_score(clip_table.label, guessed, labels=[*scores["per_class"]], average=None)
    assert [own["recall"] for own in scores["per_class"].values()] == recalls.tolist()
    assert np.trace(scores["confusion"]) / 144 == scores["accuracy"] <= scores["top5"]
    assert scores["trained_on"] == 144 - len(split(toy).folds[0].test)
    assert scores["unseen"]["accuracy"] == searched.facts["test"]["fused"]
    printed = CliRunner().invoke(
        app, ["evaluate", *map(str, source), "--workspace", str(workspace.root)]
    )
    assert f"trained on {scores['trained_on']} of these clips" in printed.stdout


def test_a_rescaled_training_clip_is_known_only_in_the_model_s_workspace(
    workspace, toy, model, tmp_path
):
    fold = split(toy).folds[0]
    clips, labels = some(toy, [fold.train[0], *fold.test[:5]])
    source = (model, "arrays", [clip * 1000 for clip in clips])
    assert treesearch.evaluate(*source, labels=labels, workspace=workspace.root)["trained_on"] == 1
    assert treesearch.evaluate(*source, labels=labels, workspace=tmp_path)["trained_on"] is None


def test_labels_match_in_any_case_and_an_unknown_one_is_an_error(toy, model, tmp_path):
    clips, _ = some(toy, np.flatnonzero(toy.labels == toy.classes.index("kick"))[:3])
    source = (model, "arrays", clips)
    scores = treesearch.evaluate(*source, labels=["KICK", "hop", None], workspace=tmp_path)
    assert scores["unknown_labels"] == ["hop"] and scores["per_class"]["hop"]["recall"] == 0
    assert scores["per_class"]["kick"]["support"] == 1
    assert "no label" in scores["skipped"][0]["reason"]
    with pytest.raises(UserError, match="is a class of the model"):
        treesearch.evaluate(*source, labels=[1, 2, 3], workspace=tmp_path)
