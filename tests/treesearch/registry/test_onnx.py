"""The ONNX graph's parts against the code that they stand for, and one whole graph."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from toy_model import ARCHITECTURES, probabilities, toy_model

import treesearch
from search_spaces.tree import from_nested
from trainables.descriptors import logarithms_by_eigenvectors
from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.data.skeletons import BUILT_IN
from treesearch.errors import UserError
from treesearch.model.fusion import Fusion, Panel, one_each, route
from treesearch.model.preprocessing import prepare
from treesearch.registry.onnx_graph import routing, writer
from treesearch.registry.onnx_graph.logarithm import logarithms_by_products
from treesearch.registry.onnx_graph.preparation import prepared
from treesearch.search.stacking import Stacking


@pytest.fixture(scope="module")
def toy():
    return toy_model(architectures=ARCHITECTURES[:2])


def test_onnxruntime_gives_the_models_probabilities(toy, tmp_path):
    model, clips = toy
    model.save(tmp_path / "saved")
    facts = treesearch.export(tmp_path / "saved", out=tmp_path / "out", onnx=True)
    session = onnxruntime.InferenceSession(facts["onnx"])
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list("wxyz")
    clips = [clip[: 8 + number % 9] for number, clip in enumerate(clips)]
    clips[0][2:5, 0, 3] = np.nan
    expected = model.predict(clips)
    assert len({found.cost for found in expected}) == 3
    padded = (np.pad(clip, [(1, 2), (0, 2 - clip.shape[1]), (0, 0), (0, 0)]) for clip in clips)
    found = [session.run(None, {"clip": clip})[0] for clip in padded]
    np.testing.assert_allclose(found, probabilities(expected), atol=1e-3)
    assert b"writer.py" not in (tmp_path / "out" / "model.onnx").read_bytes()

    clips = writer._trial_clips(model)
    other = replace(model, fusion=replace(model.fusion, mixtures=[[-1], [-1, -1]]))
    with pytest.raises(UserError, match="differ from the model's"):
        writer._check(other, clips, facts["onnx"])


def test_without_the_extra_it_says_what_to_install_and_writes_nothing(toy, tmp_path, monkeypatch):
    toy[0].save(tmp_path / "saved")
    monkeypatch.setattr(writer, "_PACKAGES", ("onnx", "onnx_absent"))
    with pytest.raises(UserError, match="pip install onnx_absent"):
        treesearch.export(tmp_path / "saved", out=tmp_path / "out", onnx=True)
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]


@pytest.mark.parametrize("scale", [0, 0.01, 1, 30])
def test_products_give_the_matrix_logarithm(scale):
    rows = scale * torch.randn(3, 32, 68, generator=torch.Generator().manual_seed(0))
    rows[:, 20:] = rows[:, :1]
    exact = logarithms_by_eigenvectors([rows.double()])[0].float()
    torch.testing.assert_close(logarithms_by_products([rows])[0], exact, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("name", "up"), [("coco17", "-y"), ("kinect20", "z")])
@pytest.mark.parametrize("frames", [1, 30, 200])
def test_a_clip_with_gaps_is_prepared_alike(name, up, frames):
    layout, random = replace(BUILT_IN[name], up=up), np.random.default_rng(0)
    clip = random.uniform(2, 9, (frames + 3, 2, len(layout.joints), 3)).astype(np.float32)
    clip[random.random(clip.shape[:3]) < 0.3] = np.nan
    clip[:2], clip[-1], clip[9:14, 1], clip[:, 0, layout.center] = 0, np.nan, 0, np.nan
    if "confidence" in layout.axes:
        clip[:, 1, 3, 2] = 0
    expected = prepare([clean_clip(clip, layout, "first")], 1, layout, 2, 64)[0]
    found = prepared(torch.from_numpy(clip), layout, 64)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("method", ["vote", "soft", "svm", "forest", "attention"])
def test_masks_route_as_the_tree_does(toy, method):
    tree, random = from_nested([[0, [1, 2]], [3, 4, 5]]), np.random.default_rng(0)
    labels, splits = np.arange(60) % 6, tree.splits()
    outputs = [one_each((0, 1, 2)), one_each((1, 2)), tree.split]
    voters = [random.normal(0, 2, (60, 6)) + 4 * np.eye(6)[labels] for _ in range(3)]
    nodes = [random.normal(0, 2, (60, len(groups))) for groups in outputs]
    fusion = Fusion(
        method=method,
        mixtures=[[1.2], [0.5, 0.7], [0.3, 0.4, 0.5]],
        sureness=0.9 if method == "vote" else None,
        node_weights=[0.5, 0.25, 0.5],
        temperature=1.3,
    )
    asks = {groups: own.__getitem__ for groups, own in zip(outputs, nodes, strict=True)}
    panel = Panel(clips=60, voters=[own.__getitem__ for own in voters], networks=asks)
    stacker = None
    if method not in ("vote", "soft"):
        stacking = Stacking(
            kind=method,
            nodes=np.repeat(range(len(splits)), list(map(len, splits))),
            prior=np.array([np.isin(tree.classes, side) for s in splits for side in s], float),
        )
        scores = route(tree, panel, fusion).score_vector(method)
        stacker, _ = stacking.fit(scores, labels, np.arange(60) // 30)
    parts = [replace(toy[0].nodes[0], groups=groups) for groups in outputs]
    model = replace(toy[0], tree=tree, fusion=fusion, nodes=parts, stacker=stacker)
    found = [
        routing.probabilities(
            model, *([torch.tensor(z[n]) for z in own] for own in (voters, nodes))
        )
        for n in range(60)
    ]
    expected = np.exp(route(tree, panel, fusion, stacker).log_probabilities())
    np.testing.assert_allclose(torch.stack(found), expected, atol=1e-6)
