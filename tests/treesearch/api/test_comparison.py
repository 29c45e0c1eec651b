import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from commands import run, run_json
from markupsafe import escape

import treesearch
from treesearch.evaluation.outcomes import load_groups, load_outcomes, save_groups
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder


def test_searches_are_paired_on_the_clips_they_share(workspace, searched, weaker, tmp_path):
    files = ("--csv", tmp_path / "t.csv", "--latex", tmp_path / "t.tex")
    facts = run_json(workspace.root, "compare", "first", "weaker", *files)
    first, second = facts["searches"]
    gap = (weaker["test"]["fused"] - searched.facts["test"]["fused"]) * second["shared_clips"]
    assert second["only_this"] - second["only_first"] == pytest.approx(gap)
    assert first["p_value"] is None and 0 < second["p_value"] <= 1 and facts["warnings"] == []
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [float(row["fused"]) for row in rows] == [first["fused"], second["fused"]]
    assert (
        f"first & toy & holdout & {100 * first['fused']:.1f} (" in (tmp_path / "t.tex").read_text()
    )


def test_one_subjects_errors_are_one_piece_of_evidence(workspace, searched, tmp_path):
    """Of 12 subjects with 10 clips each, one search gets one subject all wrong."""
    results = {}
    for name, wrong in (("first", 0), ("second", 10)):
        shutil.copytree(SearchFolder(workspace, "first").path, tmp_path / "searches" / name)
        results[name] = path = SearchFolder(Workspace.locate(tmp_path), name).results(1)
        test, rows = load_outcomes(path, "test", 1), np.arange(120)
        assert len(load_groups(path)) == len(test.rows)
        many = replace(test.where(rows * 0), rows=rows, labels=rows * 0)
        replace(many, predicted=(rows < wrong)[:, None].astype(int)).save(path, "test", 0)
        save_groups(path, rows // 10)
    row = treesearch.compare(list(results), workspace=tmp_path)["searches"][1]
    assert (row["resampled_subjects"], row["only_first"], row["p_value"]) == (12, 10, 1)
    for path in results.values():
        save_groups(path, rows // 40)
    row = treesearch.compare(list(results), workspace=tmp_path)["searches"][1]
    assert row["resampled_subjects"] == 0 and row["p_value"] < 0.01


def test_other_data_gets_a_warning_and_no_test_and_its_names_stay_text(
    workspace, searched, tmp_path
):
    folder = SearchFolder(workspace, "other_data")
    shutil.copytree(SearchFolder(workspace, "first").path, folder.path)
    changes = {"name": "other_data", "fingerprint": "0" * 64, "protocol": "=1&2"}
    folder.write(folder.read().model_copy(update=changes))
    files = {"csv_file": tmp_path / "t.csv", "latex_file": tmp_path / "t.tex"}
    facts = treesearch.compare(["first", "other_data"], workspace=workspace.root, **files)
    assert facts["searches"][1]["p_value"] is None
    assert "ran on different data" in run(workspace.root, "compare", "first", "other_data").stdout
    assert ",'=1&2," in files["csv_file"].read_text()
    assert r"other\_data & toy & =1\&2" in files["latex_file"].read_text()


def test_repeats_are_averaged_and_the_page_sets_nodes_side_by_side(workspace, searched, tmp_path):
    for name in ("first", "second"):
        shutil.copytree(SearchFolder(workspace, "first").path, tmp_path / "searches" / name)
    folder = SearchFolder(Workspace.locate(tmp_path), "second")
    record = folder.read()
    record.name, record.spec["seed"] = "second", 7
    record.result.test["fused"] -= 0.2
    root = record.result.folds[0].nodes[0]
    root.sides, root.test_accuracy = root.sides[::-1], 0.123
    folder.write(record)
    facts = treesearch.compare(["first", "second"], out=tmp_path / "c.html", workspace=tmp_path)

    [group] = facts["repeats"]
    assert group["mean"]["fused"] == pytest.approx(searched.facts["test"]["fused"] - 0.1)
    assert group["sd"]["fused"] == pytest.approx(0.2 / 2**0.5)
    html = (tmp_path / "c.html").read_text("utf-8")
    [row] = [row for row in html.split("<tr>") if "12.3%" in row]
    assert f"{searched.facts['folds'][0]['nodes'][0]['test_accuracy']:.1%}" in row
    assert all(escape(name) in row for name in record.classes) and "<script" not in html
