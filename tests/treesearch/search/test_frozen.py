import numpy as np
import pytest
import yaml
from commands import run_json
from stand_ins import run_task

import treesearch
from treesearch.api.repetition import frozen_spec
from treesearch.workspace.search_folder import SearchFolder


def test_a_frozen_spec_trains_the_same_winner_and_another_seed_another(
    workspace, searched, tmp_path
):
    spec = tmp_path / "winner.yaml"
    assert run_json(workspace.root, "repeat", "first", "--seeds", 0, "--out", spec)["runs"] == []
    same, workers = run_task(workspace, tmp_path, "toy", spec)
    assert workers.jobs and same.folds[0].tree == searched.facts["folds"][0]["tree"]
    assert same.test == pytest.approx(searched.facts["test"], abs=1e-9)

    (tmp_path / "other").mkdir()
    other, _ = run_task(workspace, tmp_path / "other", "toy", spec, seed=1)
    assert other.folds[0].tree == same.folds[0].tree
    assert other.test["fused_log_loss"] != same.test["fused_log_loss"]


def test_nodes_and_pretrainings_are_frozen_too(workspace, tmp_path):
    changes = {"ms2l.mode": "pretrain", "fusion.methods": "[soft]", "encoders.ridge": "false"}
    found, _ = run_task(workspace, tmp_path, "toy", **changes, **{"recipe.max_epochs": 3})
    frozen = found.folds[0].frozen
    assert {network["start"] for network in frozen["networks"]} == {"pretraining", "encoder"}
    (again := tmp_path / "again").mkdir()
    (again / "spec.yaml").write_text(yaml.safe_dump({"frozen": [frozen]}))
    repeated, _ = run_task(workspace, again, "toy", again / "spec.yaml", **changes)
    np.testing.assert_equal(repeated.test, found.test)


def test_a_frozen_spec_is_refused_for_other_classes(workspace, searched):
    spec = frozen_spec(SearchFolder(workspace, "first").read()) | {"classes": ["drink", "kick"]}
    with pytest.raises(treesearch.UserError, match="found for other classes"):
        treesearch.search(spec, data="toy", workspace=workspace.root)
