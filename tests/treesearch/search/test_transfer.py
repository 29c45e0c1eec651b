import pytest
from stand_ins import run_task
from variants import import_variant

import treesearch
from treesearch.data.layouts import load_layout
from treesearch.model.tree_model import TreeModel
from treesearch.search.transfer import matched_joints

BRIEF = {"encoders.trials": 1, "nodes.trials": 0, "recipe.max_epochs": 2}


def test_joints_are_found_by_name_or_by_their_neighbours():
    source, target = load_layout("ntu25"), load_layout("coco17")
    found = {
        name: [target.joints[joint] for joint in joints]
        for name, joints in zip(source.joints, matched_joints(source, target), strict=True)
    }
    assert found["left_elbow"] == ["left_elbow"] and found["head"] == ["nose"]
    assert sorted(found["spine_base"]) == ["left_hip", "right_hip"]


def test_a_network_is_fine_tuned_on_a_layout_in_another_order(
    workspace, generated, searched, tmp_path
):
    joints = treesearch.open_dataset("toy", workspace.root).layout.joints[::-1]
    reverse = {"layout": {"joints": list(joints)}, "change": lambda clip: clip[:, :, ::-1]}
    import_variant(workspace, generated, tmp_path, "reversed", lambda row, _: row, **reverse)
    for name in ("tuned", "scratch"):
        (tmp_path / name).mkdir()
    tuned, _ = run_task(
        workspace, tmp_path / "tuned", "reversed", **BRIEF, **{"network.start": "first"}
    )
    scratch, _ = run_task(workspace, tmp_path / "scratch", "reversed", **BRIEF)
    assert tuned.val["flat"] > scratch.val["flat"]
    assert TreeModel.load(tmp_path / "tuned" / "model").layout.joints == joints


def test_an_unknown_search_is_refused(workspace):
    with pytest.raises(treesearch.UserError, match="nothing"):
        treesearch.search(
            data="toy", overrides={"network.start": "nothing"}, workspace=workspace.root
        )
