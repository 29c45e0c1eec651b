import csv
import shutil

import pytest
from commands import run, run_json

import treesearch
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
