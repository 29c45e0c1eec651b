"""What a study must find, and what it must not. The networks and Optuna are real."""

import json

import numpy as np
from stand_ins import run_task

import treesearch
from treesearch.model.cohort_model import CohortModel

SMALL = {"encoders.voters": 1, "recipe.max_epochs": 4, "study.trials": 6, "study.nodes": "[]"}
PLAIN = SMALL | {"study.fusions": "[logistic]"}


def one_scene(row):
    return row["scene"] == "imitation" and row


def test_labels_that_are_a_coin_toss_give_chance(workspace, interviews, tmp_path):
    def bare(row):
        return {key: row[key] for key in ("path", "label", "subject")}

    interviews("coin", 60, weakness=0, edit=lambda row: one_scene(row) and bare(row))
    result, _ = run_task(workspace, tmp_path, "coin", "ados", **SMALL)
    figures = result.figures["model"]
    assert figures.auc.low < 0.5 < figures.auc.high and figures.balanced_accuracy.low < 0.5


def test_the_networks_find_a_planted_asymmetry_and_point_at_the_arms(
    workspace, interviews, tmp_path
):
    interviews("planted", 40, weakness=0.8, edit=one_scene)
    changes = PLAIN | {"recipe.max_epochs": 16, "study.kinematics": False}
    result, _ = run_task(workspace, tmp_path, "planted", "ados", **changes)
    assert result.figures["model"].auc.low > 0.8 and result.auc_added.low > 0
    names, carried = result.edges.joints, np.array(result.edges.contribution)
    strongest = np.argsort(carried, axis=None)[-5:]
    for ends in zip(*np.unravel_index(strongest, carried.shape), strict=True):
        assert any(part in names[j % len(names)] for j in ends for part in ("elbow", "hand"))


def test_body_size_shows_in_the_confounds_and_not_in_the_model(workspace, interviews, tmp_path):
    interviews("sized", 40, 0, edit=one_scene, scale=lambda row: 0.5 + (row["label"] == "TD"))
    result, _ = run_task(workspace, tmp_path, "sized", "ados", **PLAIN)
    assert result.figures["confounds"].auc.value > 0.95 and result.auc_over_confounds.high < 0
    assert result.figures["model"].auc.low < 0.5 and result.auc_added.low <= 0


def test_shuffled_labels_do_worse_than_true_ones(workspace, interviews, tmp_path):
    interviews("shuffled", 30, 0.8, edit=one_scene)
    changes = PLAIN | {"study.permutations": 3, "recipe.max_epochs": 1}
    result, _ = run_task(workspace, tmp_path, "shuffled", "ados", **changes)
    assert result.permutations.p_value == 1 / 4 and np.mean(result.permutations.aucs) < 0.7


def test_nodes_are_learned_from_a_column_and_carried_from_a_search(
    workspace, interviews, searched, tmp_path
):
    interviews("carried", 20)
    side = searched.facts["folds"][0]["nodes"][0]["side_names"][0]
    changes = PLAIN | {"study.nodes": "null", "study.carried": json.dumps([f"first/{side}"])}
    changes["recipe.max_epochs"] = 16
    result, workers = run_task(workspace, tmp_path, "carried", "ados", **changes)
    kinds = {node.kind: node for node in result.nodes}
    assert set(kinds) == {"outcome", "attribute", "carried"}
    assert kinds["attribute"].val_attribute_accuracy > 0.8
    for job in (job for job in workers.jobs if job.train != job.score):
        assert not set(workers.clips.subsets[job.train]) & set(workers.clips.subsets[job.score])

    dataset = treesearch.open_dataset("carried", workspace.root)
    [found] = CohortModel.load(tmp_path / "model").predict([dataset.keypoints(dataset.clips[0])])
    assert [name for name, _ in found.path] == result.final.nodes
