import numpy as np
import pytest
import torch
from own_backbones import Recurrent
from stand_ins import run_task

import treesearch
from trainables.backbones import custom
from treesearch.model.tree_model import TreeModel

OWN = "own_backbones:Recurrent"
BRIEF = {"encoders.trials": 1, "recipe.max_epochs": 2, "ms2l.mode": "off", "encoders.ridge": False}


@pytest.fixture
def module(workspace):
    toy = treesearch.open_dataset("toy", workspace.root)
    return Recurrent(toy.people, len(toy.layout.joints), toy.layout.dimensions)


def test_a_users_module_starts_from_its_checkpoint_and_predicts_only_once_it_is_named(
    workspace, module, tmp_path, monkeypatch
):
    torch.save(module.state_dict() | {"classifier.weight": torch.ones(3)}, tmp_path / "own.pt")
    named = {"network.backbone": OWN, "network.checkpoint": str(tmp_path / "own.pt")}
    _, workers = run_task(workspace, tmp_path, "toy", **BRIEF, **named)
    # Training leaves alone the layer that the module never runs.
    weights = workers.stored(workers.jobs[0].key).weights_of("network")
    np.testing.assert_equal(weights["module.old_head.weight"], module.old_head.weight.data.numpy())

    model = TreeModel.load(tmp_path / "model")
    part, toy = model.encoders[0], treesearch.open_dataset("toy", workspace.root)
    monkeypatch.setattr(custom, "_named", {})
    with pytest.raises(treesearch.UserError, match=f"{OWN}.*TREESEARCH_BACKBONES"):
        model.network(part)
    monkeypatch.setenv("TREESEARCH_BACKBONES", OWN)
    assert model.embed([toy.keypoints(toy.clips[0])]).shape == (1, 16)


@pytest.mark.parametrize(
    ("saved", "backbone", "words"),
    [
        (lambda module: module, OWN, "other than tensors"),
        (lambda module: {"model": module.state_dict()}, OWN, "lacks .* such as 'norm.weight'"),
        (lambda module: Recurrent(1, 2, 3).state_dict(), OWN, "does not fit"),
        (lambda module: torch.ones(3), OWN, "does not fit"),
        (None, OWN, "cannot be read"),
        (lambda module: module.state_dict(), "ctrgcn", "is for your own module"),
        (None, "ctrgnc", "network.backbone: There is no backbone 'ctrgnc'"),
        (None, "not_installed:Net", "network.backbone: .* cannot be imported"),
    ],
)
def test_a_backbone_or_checkpoint_that_cannot_be_used_is_refused_at_once(
    workspace, module, tmp_path, saved, backbone, words
):
    if saved:
        torch.save(saved(module), tmp_path / "own.pt")
    named = {"network.backbone": backbone, "network.checkpoint": str(tmp_path / "own.pt")}
    with pytest.raises(treesearch.UserError, match=words):
        treesearch.search(data="toy", overrides=named, workspace=workspace.root)
