"""All four stages with real networks, for specs and data of many kinds."""

import numpy as np
import pytest
from stand_ins import fold_context, roomy_plan
from variants import import_variant

from treesearch.model.tree_model import TreeModel
from treesearch.search.fold import search_fold
from treesearch.search.fold_result import finish_fold
from treesearch.search.preparation import Selection
from treesearch.search.saving import save_tree
from treesearch.search.stacking import Stacking

NO_RIDGE = {"encoders.ridge": "false"}


def searched_fold(context, selection, steps):
    plan = roomy_plan(steps)
    return finish_fold(context, search_fold(context, plan, ""), plan, selection.rows)


def run_fold(workspace, folder, data="toy", preset="auto", steps=24, **changes):
    """Search a fold, and check that its saved model predicts as the search reported."""
    with fold_context(workspace, folder / "journal", data, preset, **changes) as (
        context,
        selection,
    ):
        fold = searched_fold(context, selection, steps)
    trained, scored = (
        context.clips.subsets[n] for n in (context.subsets.train, context.subsets.test)
    )
    save_tree(
        fold.refitted, selection, context.taxonomy, folder, trained_on=trained, scored=scored
    )
    dataset, model = selection.dataset, TreeModel.load(folder / "model")
    found = model.predict([dataset.keypoints(dataset.clips[row]) for row in fold.test.rows], 0.99)
    assert [p.label for p in found] == [model.classes[c] for c in fold.test.predicted[:, 0]]
    np.testing.assert_allclose([p.probability for p in found], fold.test.confidence, atol=1e-3)
    assert np.mean([p.cost for p in found]) == pytest.approx(fold.result.cost["fused"])
    right = [
        model.classes[label] in p.answer for p, label in zip(found, fold.test.labels, strict=True)
    ]
    assert np.mean(right) == pytest.approx(fold.result.graded[-1].accuracy)
    return fold, context


def test_test_clips_are_only_ever_scored_and_only_after_the_choice(workspace, tmp_path):
    fold, context = run_fold(workspace, tmp_path)
    names, subsets = context.subsets, context.clips.subsets
    uses = [(job.train, job.score, job.validate) for job in context.workers.jobs]
    searching, refitting = (names.train, names.val, True), (names.train_and_val, names.test, False)
    first_refit = uses.index(refitting)
    assert set(uses[:first_refit]) == {searching} and set(uses[first_refit:]) == {refitting}
    assert not set(subsets[names.train_and_val]) & set(subsets[names.test])
    assert not set(subsets[names.train]) & set(subsets[names.val])
    result = fold.result
    assert sum(node.test_errors for node in result.nodes) == (~fold.test.correct("fused")).sum()
    assert result.test["oracle"] >= result.test["fused"]


@pytest.mark.parametrize("mode", ["pretrain", "joint", "moving"])
def test_each_ms2l_mode(workspace, tmp_path, mode):
    same = {"network.streams": "joint", "network.pooling": "mean", "network.face_forward": "false"}
    ms2l = ("motion_weight", "jigsaw_weight", "contrastive_weight", "temperature", "mask_ratio")
    same |= {f"ms2l.{key}": 0.3 for key in ms2l}
    _, context = run_fold(workspace, tmp_path, steps=8, **same, **NO_RIDGE, **{"ms2l.mode": mode})
    jobs = context.workers.jobs
    pretrainings = [job.key for job in jobs if not job.groups]
    encoders = [job for job in jobs if job.groups][:3]
    assert len(pretrainings) == (mode != "joint")
    assert {job.start for job in encoders} == set(pretrainings or [None])
    assert {job.recipe.ms2l is None for job in encoders} == {mode == "pretrain"}


@pytest.mark.parametrize("kind", ["binary", "scratch"])
def test_the_papers_tree_and_nodes(workspace, generated, tmp_path, kind):
    changes = {"attributes": generated / "attributes.csv", "nodes.kind": kind, "nodes.trials": 4}
    fold, context = run_fold(workspace, tmp_path, preset="paper", steps=8, **changes)
    candidate = fold.refitted.candidate
    assert set(fold.result.nodes[0].side_names) == {"single", "mutual"}
    assert any(len(split) > 2 for split in candidate.tree.splits())
    assert {node.network.job.groups for node in candidate.nodes} <= set(candidate.tree.splits())
    nodes = [job for job in context.workers.jobs if job.validate and len(job.groups) < 12]
    assert [job.start is None for job in nodes] == [kind == "scratch"] * 4
    assert fold.result.test["fused"] == fold.result.test["hard"]


def test_two_classes_in_pixels_with_confidence_and_fewer_clips_than_a_batch(
    workspace, generated, tmp_path
):
    def as_pixels(clip):
        return np.concatenate([600 - 300 * clip[..., :2], clip[..., :1] * 0 + 0.9], -1).astype(
            "f2"
        )

    def keep(row, number):
        return row["label"] in ("drink", "kick") and number % 2 and row

    layout = {"axes": ["x", "y", "confidence"], "up": "-y"}
    import_variant(workspace, generated, tmp_path, "two", keep, layout, as_pixels)
    fold, _ = run_fold(workspace, tmp_path, "two", **{"iam.mode": "mirror"})
    assert fold.result.tree == [0, 1] and fold.result.clips["train"] < 16
    assert fold.result.test["fused"] == 1


def test_a_class_with_one_clip_and_a_class_only_in_the_test_split(workspace, generated, tmp_path):
    def keep(row, number):
        label = {0: "single clip", 143: "never trained"}.get(number, row["label"])
        return row | {"label": label, "split": "test" if row["subject"] == "s6" else "train"}

    import_variant(workspace, generated, tmp_path, "rare", keep)
    fold, context = run_fold(workspace, tmp_path, "rare", steps=12)
    unseen = context.taxonomy.classes.index("never trained")
    assert fold.result.untrained == ["never trained"]
    assert unseen in fold.test.labels and unseen not in fold.test.predicted[:, 0]
    assert np.isfinite(list(fold.result.test.values())).all()


def test_unlabelled_clips_feed_pretraining_and_self_training_unless_their_subject_is_held_out(
    workspace, generated, tmp_path
):
    def keep(row, number):
        split = {"s5": "val", "s6": "test"}.get(row["subject"], "train")
        return row | {"split": split} | ({"label": "", "split": ""} if number % 2 else {})

    import_variant(workspace, generated, tmp_path, "half", keep)
    _, context = run_fold(workspace, tmp_path, "half", steps=8, **{"ms2l.mode": "pretrain"})
    pretraining, student, *others = context.workers.jobs
    encoder = next(job for job in others if job.groups and not job.target)
    assert (
        (context.labels(pretraining.train) < 0).sum() == len(context.labels(encoder.train)) == 48
    )
    assert context.labels(encoder.train).min() == 0 and student.start == pretraining.key
    learned = context.clips.subsets[student.train]
    held_out = np.r_[
        context.clips.subsets[context.subsets.val], context.clips.subsets[context.subsets.test]
    ]
    assert (context.clips.labels[learned] < 0).sum() >= 36
    assert context.clips.targets[student.target][learned].min() == 0
    assert not set(context.groups[learned]) & set(context.groups[held_out])


def test_the_papers_nodes_start_from_the_pretraining(workspace, tmp_path):
    changes = {
        "nodes.kind": "ms2l",
        "ms2l.mode": "pretrain",
        "fusion.methods": "[soft]",
    } | NO_RIDGE
    _, context = run_fold(workspace, tmp_path, steps=8, **changes)
    jobs = context.workers.jobs
    nodes = [job for job in jobs if len(job.groups) == 2 and job.validate]
    assert nodes and {job.start for job in nodes} <= {job.key for job in jobs if not job.groups}


@pytest.mark.parametrize("method", ["svm", "forest", "attention"])
def test_a_stacker_is_saved_with_the_tree(workspace, tmp_path, method):
    changes = {"fusion.methods": f"[{method}]", "encoders.trials": 1, "nodes.trials": 0}
    fold, _ = run_fold(workspace, tmp_path, steps=48, **changes)
    assert fold.refitted.candidate.stacker.kind == method and fold.result.test["fused"] > 1 / 12


def test_other_test_labels_and_clips_change_no_choice(workspace, tmp_path, monkeypatch):
    def spoilt(selection, prepared=Selection.prepared):
        clips, [subsets] = prepared(selection)
        test = clips.subsets[subsets.test]
        clips.labels[test] = clips.labels[test][::-1]
        clips.keypoints[test] *= 2
        return clips, [subsets]

    def choices(name):
        with fold_context(workspace, tmp_path / name, "toy") as (context, selection):
            choice = searched_fold(context, selection, 24).refitted
        weights = [
            v.ridge.weights() if v.ridge else v.member.trained.weights for v in choice.parts
        ]
        return choice.candidate.tree, choice.candidate.fusion, choice.thresholds, weights

    clean = choices("clean")
    monkeypatch.setattr(Selection, "prepared", spoilt)
    np.testing.assert_equal(choices("spoilt"), clean)


def test_a_price_on_prediction_work_buys_the_cheapest_tree_of_the_front(workspace, tmp_path):
    fold, _ = run_fold(workspace, tmp_path, steps=48, **{"fusion.cost_weight": 100})
    costs = [point.cost for point in fold.result.front if point.kind == "tree"]
    [chosen] = [point for point in fold.result.front if point.chosen]
    assert chosen.cost == min(costs) < max(costs)
    assert fold.result.cost["fused"] == pytest.approx(fold.refitted.costs[0])


def test_starved_networks_give_no_false_win(workspace, tmp_path):
    fold, _ = run_fold(workspace, tmp_path, steps=2)
    test = fold.result.test
    assert test["fused"] == test["flat"] == test["flat_ensemble"] > 4 / 12
    assert [voter.kind for voter in fold.result.voters] == ["ridge"]
    assert "no network learned enough" in fold.result.caveats[0]
    assert "has one member" in fold.result.caveats[-1]


def test_a_class_with_one_training_clip_among_dozens_is_learned(workspace, generated, tmp_path):
    def keep(row, number):
        testing = row["subject"] in ("s5", "s6")
        rare = row["label"] == "lift knee" and (testing or (number % 2 and row["subject"] == "s1"))
        label = "rare" if rare else "common"
        kept = rare or row["label"] not in ("lift knee", "stamp", "kick", "kick someone")
        return kept and row | {"label": label, "split": "test" if testing else "train"}

    import_variant(workspace, generated, tmp_path, "skewed", keep)
    fold, context = run_fold(workspace, tmp_path, "skewed", steps=40, **{"nodes.trials": 0})
    assert np.bincount(context.labels(context.subsets.train_and_val)).tolist() == [64, 1]
    assert fold.test.correct("fused")[fold.test.labels == 1].mean() >= 0.5
    assert fold.result.test["majority"] == 32 / 36


def test_a_stacker_is_judged_only_on_subjects_that_it_has_not_seen(
    workspace, generated, tmp_path, monkeypatch
):
    def keep(row, number):
        return row | {
            "split": {"s4": "val", "s5": "val", "s6": "test"}.get(row["subject"], "train")
        }

    def noting(stacking, scores, labels, folds, fit=Stacking.fit):
        dealt.append(folds)
        return fit(stacking, scores, labels, folds)

    dealt, changes = [], {"fusion.methods": "[vote, svm]", "encoders.trials": 1, "nodes.trials": 0}
    monkeypatch.setattr(Stacking, "fit", noting)
    run_fold(workspace, tmp_path, steps=8, **changes)
    assert dealt == []  # The one validation subject could not judge it.

    import_variant(workspace, generated, tmp_path, "two-validate", keep)
    _, context = run_fold(workspace, tmp_path, "two-validate", steps=8, **changes)
    subjects = context.groups[context.clips.subsets[context.subsets.val]]
    assert len(set(zip(subjects, dealt[0], strict=True))) == len(set(dealt[0])) == 2
