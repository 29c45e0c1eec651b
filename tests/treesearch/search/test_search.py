"""Whole searches on a real Ray, through the command line."""

import csv
import json

import pytest
from commands import run, run_json, search_arguments
from records import assert_complete

import treesearch
from treesearch.workspace.search_folder import SearchFolder


def test_a_search_learns_and_reports_what_scripts_rely_on(searched, workspace):
    facts = searched.facts
    assert (facts["name"], facts["state"], facts["networks_reused"]) == ("first", "finished", 0)
    assert facts["trees_scored"] > 50 and facts["networks_trained"] >= 7 and facts["seconds"] > 0
    accuracies = ("fused", "hard", "oracle", "flat", "flat_ensemble", "balanced", "macro_f1")
    assert min(facts["test"][name] for name in accuracies) > 3 / 12
    assert facts["test"]["majority"] == 1 / 12 and list(facts["per_class"]) == facts["classes"]
    assert facts["settings"]["iam.mode"] == "iam"
    assert run_json(workspace.root, "status", "first") == facts
    assert_complete(SearchFolder(workspace, "first"))


def test_progress_shows_the_stage_the_time_left_and_the_best(searched):
    lines = searched.stderr.splitlines()
    assert {line.split(" | ")[0] for line in lines} == {
        "starting",
        "stage 1 of 4: encoders",
        "stage 2 of 4: structures",
        "stage 3 of 4: nodes",
        "stage 4 of 4: fusion",
    }
    assert all(" left" in line for line in lines) and "best tree on validation" in lines[-1]


def test_the_summary_shows_the_tree_beside_the_baselines(searched, workspace):
    text = run(workspace.root, "status", "first").stdout
    assert all(f"─ {name}\n" in text for name in searched.facts["classes"])
    assert all(
        title in text for title in ("Fused tree", "Flat model", "Flat ensemble", "upper bound")
    )


def test_the_home_and_current_folders_are_left_alone(searched):
    assert [*searched.home.iterdir(), *searched.current_folder.iterdir()] == []


def test_it_keeps_to_loopback_and_leaves_no_process(searched):
    if searched.watched is None:
        pytest.skip("a network namespace needs root, unshare and ip")
    seen = searched.watched
    assert seen["processes"] > 3 and seen["left_behind"] == []
    assert seen["listened_on"] and set(seen["listened_on"]) <= {
        "127.0.0.1",
        "::ffff:127.0.0.1",
        "::1",
    }
    assert seen["unroutable"] == 0


def test_the_same_command_again_only_shows_the_result(searched, workspace):
    assert run_json(workspace.root, *searched.arguments) == searched.facts


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--set", "seed=1"], "seed: 0 -> 1"),
        (["--budget", "10s"], "too small to train anything"),
        (["--data", "nothing"], "no dataset 'nothing'"),
        (["--name", "../up"], "cannot name a search"),
        (["--set", "protocol=xview"], "no protocol 'xview'"),
    ],
)
def test_a_mistake_exits_with_2_and_changes_nothing(searched, workspace, more, message):
    done = run(workspace.root, *searched.arguments, *more, "--json")
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
    assert message in json.loads(done.stdout)["error"]
    assert treesearch.status("first", workspace=workspace.root) == searched.facts


def test_folds_are_pooled_and_a_larger_budget_extends_the_search(workspace, generated):
    few = {"protocol": "cv5", "encoders.trials": 1, "nodes.trials": 1, "recipe.max_epochs": 3}
    arguments = search_arguments("folds", "toy", **few)
    facts = run_json(workspace.root, *arguments)
    correct = sum(fold["test"]["fused"] * fold["clips"]["test"] for fold in facts["folds"])
    assert (len(facts["folds"]), facts["test_clips"]) == (5, 144)
    assert facts["test"]["fused"] == pytest.approx(correct / 144)
    assert treesearch.promote("folds", model="folds", workspace=workspace.root)["version"] == 1

    extended = run_json(workspace.root, *arguments, "--budget", "30m")
    assert (
        extended["times_tested"] == 2
        and "scored its test split 2 times" in extended["verdict"][-1]
    )
    assert extended["networks_trained"] == facts["networks_trained"]


def test_a_dry_run_says_what_the_budget_buys_and_keeps_nothing(workspace):
    found = run_json(workspace.root, *search_arguments("dry", "toy"), "--dry-run")
    assert found["trials"] == 3 and found["step_seconds"] > 0
    assert found["worker_bytes"] > found["data_bytes"] > 0
    assert not SearchFolder(workspace, "dry").exists()


def test_a_dry_run_plans_for_gpus_that_are_not_there(workspace):
    found = treesearch.search(
        "ntu120", data="toy", dry_run=True, gpus=64, workspace=workspace.root
    )
    assert found["workers"] == 64 and found["stages"]["nodes"] > 1 / 3
    assert "assumed" in found["assumption"]


def test_every_trial_is_listed_with_its_settings(searched, workspace, tmp_path):
    found = run_json(workspace.root, "trials", "first", "--csv", tmp_path / "t.csv")["trials"]
    kinds = [trial["kind"] for trial in found]
    assert [kinds.count(kind) for kind in ("encoder", "node")] == [3, 3] and "structure" in kinds
    assert found[0]["settings"]["ms2l.motion_weight"] == 0 < found[0]["val_log_loss"]
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row["kind"] for row in rows] == kinds and rows[0]["iam.mode"] == "iam"


def test_the_test_clips_probabilities_are_a_table(searched, workspace):
    table = SearchFolder(workspace, "first").results(1) / "test-1.csv"
    rows = list(csv.DictReader(table.read_text().splitlines()))
    right = [row["label"] == row["predicted"] for row in rows]
    assert sum(right) / len(right) == searched.facts["test"]["fused"]
    chances = [float(rows[0][f"p({name})"]) for name in searched.facts["classes"]]
    assert sum(chances) == pytest.approx(1, abs=1e-4)
