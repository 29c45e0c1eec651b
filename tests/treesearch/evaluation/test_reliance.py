"""Occlusion finds what was planted, in a tree whose only voter is the ridge model."""

import numpy as np
import pytest
import torch

from dashboards.stick_figure import Body, joint_places
from dashboards.tree_diagram import Branch
from search_spaces.tree import from_nested
from trainables.descriptors import Descriptors
from trainables.ridge import RidgeProblem
from treesearch.data.skeletons import BUILT_IN
from treesearch.evaluation.body_parts import body_parts
from treesearch.evaluation.reliance import reliances
from treesearch.model.fusion import Fusion
from treesearch.model.preprocessing import prepare, skeleton_of
from treesearch.model.tree_model import TreeModel

LAYOUT, TREE = BUILT_IN["sbu15"], from_nested([[0, 1], [2, 3]])
ROOT, HANDS, FEET = TREE.splits()
LABELS = np.arange(48) % 4


@pytest.fixture(scope="module")
def clips():
    """A hand goes one way or the other mid-clip, or else a foot does near the end."""
    flat = joint_places(Body(LAYOUT.joints, LAYOUT.bones, LAYOUT.mirror, LAYOUT.center))
    clips = np.pad(flat, [(0, 0), (0, 1)]) + np.random.default_rng(0).normal(
        0, 0.01, (48, 30, 1, 15, 3)
    )
    for clip, label in zip(clips, LABELS, strict=True):
        joint, first = ("left_hand", 11) if label < 2 else ("right_foot", 21)
        clip[first : first + 8, 0, LAYOUT.joints.index(joint), 2] += np.hanning(8) * (-1) ** label
    return clips.astype(np.float32)


@pytest.fixture(scope="module")
def model(clips):
    known = torch.from_numpy(prepare(clips[24:], 24, LAYOUT, 1, 64))
    descriptors = Descriptors.fitted(skeleton_of(LAYOUT, 1), known)
    ridge = RidgeProblem(descriptors, known, 1, False, False).fitted(LABELS[24:], 4, scale=8)
    return TreeModel(
        layout=LAYOUT,
        people=1,
        stored_frames=64,
        classes=tuple("abcd"),
        tree=TREE,
        side_names={},
        fusion=Fusion(method="vote", mixtures=[[1.0]]),
        encoders=[],
        ridge=ridge.weights(),
        costs=[1.0],
    )


def test_each_node_relies_on_the_limb_and_moment_that_tell_its_classes_apart(model, clips):
    found = reliances(model, LABELS[:12], clips.__getitem__, lambda: False)
    planted = {
        HANDS: {"left_shoulder to left_hand", "middle"},
        FEET: {"right_hip to right_foot", "end"},
    }
    for split, names in (planted | {ROOT: planted[HANDS] | planted[FEET]}).items():
        shares = found[split].parts | found[split].moments
        assert {name for name, share in shares.items() if share > 0.25} == names
    assert [found[split].clips for split in TREE.splits()] == [12, 6, 6]


def test_without_time_only_the_nodes_with_enough_clips_are_explained(model, clips):
    assert list(reliances(model, LABELS, clips.__getitem__, lambda: True)) == [ROOT]


def test_a_node_that_is_wrong_or_at_chance_is_not_explained(model, clips):
    assert list(reliances(model, LABELS[:8] ^ 1, clips.__getitem__, lambda: False)) == [ROOT]
    node = {"sides": [[0], [1]], "reliance": {"parts": {"leg": 0.3, "arm": 0.8, "head": 0.4}}}
    shown = [Branch.of([node | {"test_balanced_accuracy": x}]).reliance for x in (0.5, 0.9)]
    assert shown[0] is None and shown[1]["named"] == [("arm", 0.8), ("head", 0.4)]


@pytest.mark.parametrize("layout", BUILT_IN.values(), ids=list(BUILT_IN))
def test_every_layout_has_a_few_parts_that_keep_its_hands_apart(layout):
    parts = body_parts(layout)
    part_of = {layout.joints[joint]: name for name, own in parts.items() for joint in own}
    assert 3 <= len(parts) <= 12 and sum(map(len, parts.values())) == len(part_of)
    assert set(part_of) == set(layout.joints)
    ends = [part_of[j] for j in ("left_elbow", "right_elbow", "left_knee") if j in part_of]
    assert len(set(ends)) == len(ends)
