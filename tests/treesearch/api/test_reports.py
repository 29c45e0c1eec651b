import re
from pathlib import Path

import pytest
from commands import run, run_json
from markupsafe import escape

import treesearch


def test_the_report_is_whole_loads_nothing_and_keeps_text_as_text(workspace, searched, tmp_path):
    html = Path(
        run_json(workspace.root, "report", "first", "--out", tmp_path / "r.html")["report"]
    ).read_text("utf-8")
    assert all(escape(sentence) in html for sentence in searched.facts["verdict"])
    assert all(escape(name) in html for name in searched.facts["classes"])
    assert "<script" not in html and "href=" not in html
    assert set(re.findall(r'src="([^,]*),', html)) == {"data:image/png;base64"}


def test_it_says_what_each_node_costs_and_why_the_tree_was_chosen(workspace, searched):
    html = Path(treesearch.report("first", workspace=workspace.root)["report"]).read_text("utf-8")
    [fold] = searched.facts["folds"]
    assert fold["nodes"][0]["test_cost"] == pytest.approx(fold["cost"]["fused"])
    for node, card in zip(fold["nodes"], html.split('<div class="node')[1:], strict=True):
        assert escape(node["name"]) in card and f"Cost {node['test_cost']:.1f}." in card
        assert f"majority {node['test_majority']:.1%}" in card
    assert all(joint in html for joint in fold["body_parts"]) and fold["body_parts"]
    trees = [point for point in fold["front"] if point["kind"] == "tree"]
    assert all(point["reason"] and escape(point["reason"]) in html for point in trees)
    assert f"a log-loss of {searched.facts['val']['fused_log_loss']:.3f}" in html
    assert html.count("frozen for") == len(fold["trials"]) + len(fold["screening"])


def test_a_lost_report_is_written_again(workspace, searched):
    path = Path(treesearch.report("first", workspace=workspace.root)["report"])
    before = path.read_text("utf-8")
    path.unlink()
    treesearch.report("first", workspace=workspace.root)
    assert path.read_text("utf-8") == before


def test_a_report_that_cannot_be_written_is_a_users_mistake(workspace, searched, tmp_path):
    done = run(workspace.root, "report", "first", "--out", tmp_path / "missing" / "r.html")
    assert done.returncode == 2 and "Cannot write" in done.stderr
