"""What a study must find, and what it must not. The networks and Optuna are real."""

import csv
import json

import numpy as np
import pytest
from stand_ins import InlineWorkers, run_task

import treesearch
from treesearch.model.cohort_model import CohortModel
from treesearch.model.saved_model import NamedClip

SMALL = {"encoders.voters": 1, "recipe.max_epochs": 4, "study.trials": 6, "study.nodes": "[]"}
PLAIN = SMALL | {"study.fusions": "[logistic]"}
LINEAR = PLAIN | {"study.networks": False, "study.trials": 2}


def one_scene(row):
    return row["scene"] == "imitation" and row


def number_of(row):
    return int(row["subject"][-3:]) - 1


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def predictions(workspace, data, folder):
    dataset = treesearch.open_dataset(data, workspace.root)
    clips = map(NamedClip, dataset.clips, dataset.iter_keypoints(), dataset.subjects, strict=True)
    return list(CohortModel.load(folder / "model").predict_named(clips))


@pytest.fixture(scope="module")
def clinic(interviews):
    """Three sites, and a severity score that goes with the planted difference."""

    def edit(row):
        number = number_of(row)
        score = 2 + 5 * (row["label"] == "ASD") + number % 3
        return one_scene(row) and row | {"site": "ABC"[number // 12], "ados_css": score}

    interviews("clinic", 36, 0.8, edit=edit)
    return "clinic"


def test_labels_that_are_a_coin_toss_give_chance(workspace, interviews, tmp_path):
    def bare(row):
        return {key: row[key] for key in ("path", "label", "subject")}

    interviews("coin", 60, weakness=0, edit=lambda row: one_scene(row) and bare(row))
    result, _ = run_task(workspace, tmp_path, "coin", "ados", **SMALL)
    figures = result.figures["model"]
    assert (
        figures["auc"].low < 0.5 < figures["auc"].high and figures["balanced_accuracy"].low < 0.5
    )
    assert not result.bones and result.edges is None


def test_the_networks_find_a_planted_asymmetry_and_point_at_the_arms(
    workspace, interviews, tmp_path
):
    interviews("planted", 40, weakness=0.8, edit=one_scene)
    changes = PLAIN | {"recipe.max_epochs": 16, "study.kinematics": False, "encoders.ridge": False}
    result, _ = run_task(workspace, tmp_path, "planted", "ados", **changes)
    assert result.figures["model"]["auc"].low > 0.8 and result.added.low > 0
    names, carried = result.edges.joints, np.array(result.edges.contribution)
    strongest = np.argsort(carried, axis=None)[-5:]
    for ends in zip(*np.unravel_index(strongest, carried.shape), strict=True):
        assert any(part in names[j % len(names)] for j in ends for part in ("elbow", "hand"))


def test_a_fold_pretrains_and_chooses_its_networks_without_its_test_people(
    workspace, interviews, tmp_path_factory
):
    def study(name, changed):
        def edit(row):
            scene = "play" if row["subject"] in changed else "imitation"
            return row["scene"] == scene and row | {"scene": ""}

        interviews(name, 10, 0.8, edit=edit)
        changes = PLAIN | {"encoders.voters": 2, "recipe.max_epochs": 1, "study.trials": 2}
        folder = tmp_path_factory.mktemp(name)
        return *run_task(workspace, folder, name, "ados", **changes), folder

    def pretrained_weights(workers):
        jobs = [job for job in workers.jobs if job.recipe.ms2l]
        assert all(not job.groups for job in jobs)
        started = {job.start: job.train for job in workers.jobs if job.start}
        assert started == {workers.store[job.key].key: job.train for job in jobs}
        weights = (workers.store[job.key].weights.values() for job in jobs)
        return [b"".join(array.tobytes() for array in own) for own in weights]

    before, workers, folder = study("pretrained", ())
    assert [own["ms2l.mode"] for own in before.voter_settings] == ["off", "pretrain"]
    people = rows_of(folder / "participants.csv")
    held_out = {row["subject"] for row in people if row["fold"] == "1"}
    after, others, _ = study("other-test-people", held_out)

    # Of the networks without each pair of folds and on everyone, four leave the first fold out.
    pairs = zip(pretrained_weights(workers), pretrained_weights(others), strict=True)
    assert [one == other for one, other in pairs] == [True] * 4 + [False] * 7
    losses = [[fold.val_log_loss for fold in result.folds] for result in (before, after)]
    assert np.isclose(*losses, rtol=1e-4).tolist() == [True] + [False] * 4
    assert before.folds[0].voters == after.folds[0].voters


def test_body_size_shows_in_the_confounds_and_not_in_the_model(workspace, interviews, tmp_path):
    interviews("sized", 40, 0, edit=one_scene, scale=lambda row: 0.5 + (row["label"] == "TD"))
    result, _ = run_task(workspace, tmp_path, "sized", "ados", **PLAIN)
    assert result.figures["confounds"]["auc"].value > 0.95 and result.over_confounds.high < 0
    assert result.figures["model"]["auc"].low < 0.5 and result.added.low <= 0


def test_shuffled_labels_do_worse_than_true_ones(workspace, interviews, tmp_path):
    interviews("shuffled", 30, 0.8, edit=one_scene)
    changes = PLAIN | {"study.permutations": 3, "recipe.max_epochs": 1}
    result, _ = run_task(workspace, tmp_path, "shuffled", "ados", **changes)
    assert result.permutations.p_value == 1 / 4 and np.mean(result.permutations.values) < 0.7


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
    assert list(found.node_scores) == result.final.nodes


def test_test_rows_are_never_trained_on_and_are_reported_as_external(
    workspace, interviews, tmp_path
):
    def edit(row):
        # The second site has its labels the wrong way round, which only training on it could fit.
        if external := number_of(row) >= 20:
            row |= {"label": {"TD": "ASD", "ASD": "TD"}[row["label"]]}
        return one_scene(row) and row | {"split": "test" if external else "train"}

    interviews("second-site", 30, 0.8, edit=edit)
    changes = PLAIN | {"recipe.max_epochs": 1}
    result, workers = run_task(workspace, tmp_path, "second-site", "ados", **changes)
    assert (result.participants, result.external.participants) == ([10, 10], [5, 5])
    assert result.figures["model"]["auc"].value > 0.9
    assert result.external.figures["model"]["auc"].value < 0.1
    scores = rows_of(tmp_path / "participants.csv")
    assert [row["fold"] == "external" for row in scores] == [False] * 20 + [True] * 10
    first_external = 20 * result.windows // 30
    assert max(workers.clips.subsets[job.train].max() for job in workers.jobs) < first_external
    saved = predictions(workspace, "second-site", tmp_path)[20:]
    assert [found.details["positive_probability"] for found in saved] == pytest.approx(
        [float(row["model"]) for row in scores[20:]], abs=0.01
    )


def test_sites_are_left_out_in_turn_and_the_linear_nodes_point_at_the_arms(
    workspace, clinic, tmp_path
):
    changes = LINEAR | {"protocol": "leave-out:site", "study.sensitivity": 0.9}
    result, _ = run_task(workspace, tmp_path, clinic, "ados", **changes)
    assert [(fold.name, fold.participants) for fold in result.folds] == [(s, 12) for s in "ABC"]
    assert result.confounds == ["age", "sex", "site", "body size", "clip length", "pose quality"]
    assert result.figures["confounds"]["auc"].value < 0.9 and result.added.low > 0
    assert result.figures["model"]["sensitivity"].value >= 0.8
    assert CohortModel.load(tmp_path / "model").threshold != 0
    assert [s.level for s in result.subgroups if s.variable == "site"] == list("ABC")
    kinematics, ridge = result.bones
    assert sum(kinematics.shares) == pytest.approx(1, abs=0.01)
    for figure in (kinematics, ridge):
        for bone in np.argsort(figure.shares)[-4:]:
            assert any("elbow" in figure.joints[joint] for joint in figure.bones[bone])


def test_a_severity_score_is_estimated_beside_the_confounds(workspace, clinic, tmp_path):
    changes = PLAIN | {"study.outcome": "ados_css", "recipe.max_epochs": 1}
    result, _ = run_task(workspace, tmp_path, clinic, "ados", **changes)
    model, confounds = (result.figures[name] for name in ("model", "confounds"))
    assert model["correlation"].low > 0.7 and "ados_css" not in result.confounds
    assert model["mean_absolute_error"].high < confounds["mean_absolute_error"].value
    estimates = [found.details["estimate"] for found in predictions(workspace, clinic, tmp_path)]
    assert np.mean(estimates[::2]) == pytest.approx(3, abs=0.7)
    assert np.mean(estimates[1::2]) == pytest.approx(8, abs=0.7)


def test_three_groups_each_get_a_recall(workspace, interviews, tmp_path):
    def edit(row):
        third = number_of(row) % 4 == 0
        if row["scene"] == ("play" if third else "imitation"):
            return row | {"scene": "", "label": "ADHD" if third else row["label"]}
        return None

    interviews("three", 28, 0.8, edit=edit)
    changes = SMALL | {"recipe.max_epochs": 1, "study.fusions": "[attention]", "study.trials": 1}
    result, _ = run_task(workspace, tmp_path, "three", "ados", **changes)
    figures = result.figures["model"]
    assert all(figures[f"recall of {name}"].value > 0.7 for name in ("TD", "ADHD", "ASD"))
    labels = [found.prediction.label for found in predictions(workspace, "three", tmp_path)]
    assert labels[:4] == ["ADHD", "ASD", "TD", "ASD"]


def test_on_a_busy_machine_the_linear_nodes_give_the_result_and_it_says_so(
    workspace, interviews, clinic, tmp_path, monkeypatch
):
    monkeypatch.setattr(InlineWorkers, "step_seconds", lambda self, job: 1e4)
    interviews("busy", 20, 0.8)
    result, workers = run_task(workspace, tmp_path, "busy", "ados", **PLAIN)
    assert not workers.jobs and result.figures["model"]["auc"].low > 0.7
    assert "only the linear nodes" in " ".join(result.verdict())
    assert "--" not in " ".join(result.verdict())
    with pytest.raises(treesearch.UserError, match=r"Give --budget \d"):
        run_task(
            workspace,
            tmp_path,
            clinic,
            "ados",
            **PLAIN | {"study.kinematics": False, "encoders.ridge": False},
        )

    # The difference is planted in the first 8 seconds of each recording.
    gaps = {}
    for row in rows_of(tmp_path / "timeline.csv"):
        sign = 1 if number_of(row) % 2 else -1
        start = float(row["start"])
        gaps[start] = gaps.get(start, 0) + sign * float(row["outcome from kinematics"])
    assert list(gaps) == [0, 4, 8, 12, 16, 20] and set(sorted(gaps, key=gaps.get)[-2:]) == {0, 4}
