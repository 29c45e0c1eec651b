import csv
import json
import shutil

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

import treesearch
from treesearch.cli import app
from treesearch.errors import UserError


@pytest.fixture(scope="module")
def clips(generated, clip_table):
    return [np.load(generated / path) for path in clip_table.path[::12]]


def chances(model, source, **options):
    found = treesearch.predict(model, "arrays", source, **options)["predictions"]
    return np.array([list(row["probabilities"].values()) for row in found])


def test_every_class_has_a_probability_and_the_label_the_greatest(model, clips):
    for row in treesearch.predict(model, "arrays", clips)["predictions"]:
        every = row["probabilities"]
        assert len(every) == 12 and sum(every.values()) == pytest.approx(1, abs=1e-4)
        assert every[row["label"]] == row["probability"] == max(every.values())


def test_a_higher_accuracy_widens_the_answer_around_the_label(model, clips):
    loose, strict = (
        treesearch.predict(model, "arrays", clips, accuracy=accuracy)["predictions"]
        for accuracy in (0.1, 0.999)
    )
    for one, other in zip(loose, strict, strict=True):
        assert one["answer"] == [one["label"]] and one["label"] in other["answer"]
        assert one["cost"] > 0
    assert any(len(row["answer"]) > 1 for row in strict)


def test_a_clip_unlike_the_training_clips_is_skipped_unless_that_is_turned_off(model, clips):
    given = {"good": clips[0], "brief": clips[0][:1], "inverted": clips[0] * [-1, -1, 1]}
    found = treesearch.predict(model, "arrays", given)
    assert [row["clip"] for row in found["predictions"]] == ["good"]
    assert [row["clip"] for row in found["skipped"]] == ["brief", "inverted"]
    assert "--layout" in found["skipped"][1]["reason"]
    assert len(chances(model, given, check=False)) == 3
    with pytest.raises(UserError, match=r"skipped\. 0: It is too short"):
        treesearch.predict(model, "arrays", [clips[0][:1]])


def test_a_model_without_a_range_skips_nothing(model, clips, tmp_path):
    older = shutil.copytree(model, tmp_path / "m", ignore=shutil.ignore_patterns("range.json"))
    assert len(chances(older, [clips[0][:1]])) == 1


def test_a_declared_layout_is_mapped_by_name(model, clips, generated, tmp_path):
    layout = yaml.safe_load((generated / "layout.yaml").read_text())
    (tmp_path / "z.yaml").write_text(
        yaml.safe_dump(layout | {"joints": layout["joints"][::-1], "up": "z"})
    )
    theirs = [clip[:, :, ::-1][..., [0, 2, 1]] * [1, -1, 1] for clip in clips]
    mapped = chances(model, theirs, layout=tmp_path / "z.yaml")
    np.testing.assert_allclose(mapped, chances(model, clips), atol=0.01)


def test_the_command_prints_a_header_and_writes_every_clip_to_the_table(model, clips, tmp_path):
    np.save(tmp_path / "=walk.npy", clips[0])
    np.save(tmp_path / "brief.npy", clips[0][:1])
    arguments = ["predict", str(model), "npy", str(tmp_path)]
    printed = CliRunner().invoke(app, [*arguments, "--csv", str(tmp_path / "out.csv")])
    header, row = (line.split("\t") for line in printed.stdout.splitlines())
    assert header[:3] == ["clip", "label", "probability"] and len(row) == len(header)
    assert "Skipped brief: It is too short" in printed.stderr
    [found] = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["predictions"]
    good, brief = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (good["clip"], good["reason"], brief["label"]) == ("'=walk", "", "")
    assert {c: float(good[f"p({c})"]) for c in found["probabilities"]} == found["probabilities"]
    assert "too short" in brief["reason"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"accuracy": 99}, "such as 0.99"),
        ({"accuracy": 0.9, "timeline": True}, "are for clips"),
        ({"plot": "a.png"}, "Add --timeline"),
    ],
)
def test_options_that_cannot_be_meant_are_refused(model, clips, options, words):
    with pytest.raises(UserError, match=words):
        treesearch.predict(model, "arrays", clips, **options)
