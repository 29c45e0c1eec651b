import numpy as np
import pytest
from stand_ins import run_task
from variants import import_variant

import treesearch
from treesearch.data.layouts import load_layout
from treesearch.examples.generated_actions import write_clips
from treesearch.model.tree_model import TreeModel
from treesearch.search.overlap import HeldOut, check_unseen
from treesearch.search.transfer import matched_joints
from treesearch.workspace.search_folder import SearchFolder

BRIEF = {"encoders.trials": 1, "nodes.trials": 0, "recipe.max_epochs": 2, "encoders.ridge": False}


def test_joints_are_found_by_name_or_by_their_neighbours():
    source, target = load_layout("ntu25"), load_layout("coco17")
    found = {
        name: [target.joints[joint] for joint in joints]
        for name, joints in zip(source.joints, matched_joints(source, target), strict=True)
    }
    assert found["left_elbow"] == ["left_elbow"] and found["head"] == ["nose"]
    assert sorted(found["spine_base"]) == ["left_hip", "right_hip"]


def reversed_joints(workspace):
    joints = treesearch.open_dataset("toy", workspace.root).layout.joints[::-1]
    return {"layout": {"joints": list(joints)}, "change": lambda clip: clip[:, :, ::-1]}


def test_a_network_is_fine_tuned_on_other_people_whose_joints_are_in_another_order(
    workspace, searched, tmp_path
):
    for name in ("clips", "reversed", "tuned", "scratch"):
        (tmp_path / name).mkdir()
    write_clips(tmp_path / "clips", subjects=6, takes=2, seed=1)
    reverse = reversed_joints(workspace)
    arguments = (workspace, tmp_path / "clips", tmp_path / "reversed", "others")
    import_variant(*arguments, lambda row, _: row, **reverse)
    tuned, _ = run_task(
        workspace, tmp_path / "tuned", "others", **BRIEF, **{"network.start": "first"}
    )
    scratch, _ = run_task(workspace, tmp_path / "scratch", "others", **BRIEF)
    assert tuned.val["flat"] > scratch.val["flat"]
    model = TreeModel.load(tmp_path / "tuned" / "model")
    assert list(model.layout.joints) == reverse["layout"]["joints"]


@pytest.mark.parametrize("copy", ["toy", "renamed", "reordered", "rescaled"])
def test_a_search_that_trained_on_the_held_out_clips_is_refused(
    workspace, generated, searched, tmp_path, copy
):
    changes = {
        "renamed": {},
        "reordered": reversed_joints(workspace),
        "rescaled": {"change": lambda clip: (100 * clip + 3).round(2)},
    }
    if copy in changes:
        renumbered = lambda row, _: row | {"subject": f"new {row['subject']}"}  # noqa: E731
        import_variant(workspace, generated, tmp_path, copy, renumbered, **changes[copy])
    with pytest.raises(treesearch.UserError, match=r"first trained on \d+ of the \d+ clips"):
        treesearch.search(
            data=copy, overrides={"network.start": "first"}, workspace=workspace.root
        )


def test_only_the_test_clips_of_a_search_are_new_to_it(workspace, searched):
    toy = treesearch.open_dataset("toy", workspace.root)
    [fold] = treesearch.data.protocols.split(toy).folds
    check_unseen("first", HeldOut(toy, fold.test, fold.train), workspace)
    with pytest.raises(treesearch.UserError, match="1 of the 1 clips"):
        check_unseen("first", HeldOut(toy, fold.val[:1]), workspace)


@pytest.fixture
def altered(workspace, searched, monkeypatch):
    """Gives the search `first` a namesake with other fields in its record."""

    def alter(**fields):
        record, result = (first := SearchFolder(workspace, "first")).finished()
        records = {"first": record, "other": record.model_copy(update={"name": "other"} | fields)}
        monkeypatch.setattr(SearchFolder, "finished", lambda own: (records[own.name], result))
        monkeypatch.setattr(SearchFolder, "results", lambda _, n: first.path / f"result-{n}")
        return treesearch.open_dataset("toy", workspace.root)

    return alter


def test_other_classes_by_the_held_out_subjects_are_a_leak_too(workspace, altered):
    toy = altered(classes=treesearch.open_dataset("toy", workspace.root).classes[:2])
    with pytest.raises(treesearch.UserError, match=r"other clips of \d of the subjects"):
        check_unseen("other", HeldOut(toy, np.flatnonzero(toy.labels >= 2)), workspace)


def test_what_a_search_started_from_counts_too(workspace, altered):
    classes = treesearch.open_dataset("toy", workspace.root).classes[:2]
    toy = altered(classes=classes, spec={"network.start": "first (0123456789ab)"})
    later = toy.labels >= 2
    held_out = HeldOut(toy, np.flatnonzero(later), np.flatnonzero(~later))
    with pytest.raises(treesearch.UserError, match="first, from which other started, trained"):
        check_unseen("other", held_out, workspace)


@pytest.mark.parametrize("change", [{"dataset": "gone"}, {"fingerprint": "another"}])
def test_a_search_whose_clips_cannot_be_checked_is_refused(workspace, altered, change):
    with pytest.raises(treesearch.UserError, match="Import it again"):
        check_unseen("other", HeldOut(altered(**change), np.arange(3)), workspace)


def test_an_unknown_search_is_refused(workspace):
    with pytest.raises(treesearch.UserError, match="nothing"):
        treesearch.search(
            data="toy", overrides={"network.start": "nothing"}, workspace=workspace.root
        )
