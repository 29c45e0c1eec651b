"""Traces a tree into an ONNX file, and checks that onnxruntime runs it to the same answers."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from trainables.ridge import Ridge
from trainables.scoring import mean_features
from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.errors import UserError
from treesearch.model.cohort_model import load_any
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.tree_model import TreeModel
from treesearch.registry.onnx_graph.logarithm import logarithms_by_products
from treesearch.registry.onnx_graph.preparation import prepared
from treesearch.registry.onnx_graph.routing import probabilities

_PACKAGES = ("onnx", "onnxscript", "onnxruntime")
_OPSET = 18
_PROVIDERS, _ERRORS_ONLY = ["CPUExecutionProvider"], 3
_TRIAL_FRAMES = (23, 64, 150)
_TOLERANCE = 0.01


class WholeTree(nn.Module):
    """From one clip, (frames, people, joints, axes), to the probability of each class."""

    def __init__(self, model: TreeModel) -> None:
        super().__init__()
        self._model, self._ridge = model, None
        self.networks = nn.ModuleList(map(model.network, (*model.encoders, *model.nodes)))
        if model.ridge:
            ridge = Ridge.of(skeleton_of(model.layout, model.people), model.ridge)
            described = replace(ridge.descriptors, logarithms=logarithms_by_products)
            self._ridge = replace(ridge, descriptors=described)
        self.eval().requires_grad_(False)

    def forward(self, clip: Tensor) -> Tensor:
        model = self._model
        clips = prepared(clip, model.layout, model.stored_frames)[None]
        logits = [own.head(mean_features(own, clips))[0] for own in self.networks]  # type: ignore[arg-type, operator]
        voters, nodes = logits[: len(model.encoders)], logits[len(model.encoders) :]
        if self._ridge:
            voters.insert(model.ridge_place, self._ridge(clips)[0])
        return probabilities(model, voters, nodes)


def write_onnx(folder: Path, target: Path) -> None:
    """`folder` is a saved model."""
    if missing := [name for name in _PACKAGES if not find_spec(name)]:
        raise UserError(f"--onnx needs the extra `onnx`. Run: pip install {' '.join(missing)}")
    model = load_any(folder, "cpu")
    if not isinstance(model, TreeModel):
        raise UserError("--onnx is for trees of actions. Export a study's model without it.")
    if model.heads:
        raise UserError(
            "--onnx: this model is older than ONNX export. Extend its search with a larger "
            "--budget, and promote it again."
        )
    clips = _trial_clips(model)
    _write_folded(_traced(model, torch.from_numpy(clips[0])), target)
    _check(model, clips, target)


def _traced(model: TreeModel, clip: Tensor) -> bytes:
    whole = WholeTree(model)
    whole(clip)  # Otherwise its caches would fill with the tracer's stand-in tensors.
    try:
        with _quiet():
            program = torch.onnx.export(
                whole,
                (clip,),
                input_names=["clip"],
                output_names=["probabilities"],
                dynamic_shapes=({0: "frames"},),
                opset_version=_OPSET,
                optimize=False,  # It would double the time.
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(
            f"PyTorch cannot write this model's backbone as ONNX. Export without --onnx. {cause}"
        ) from error
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold the paths of this machine's source files.
    names = {"classes": model.classes, "joints": model.layout.joints, "axes": model.layout.axes}
    program.model.metadata_props.update({key: json.dumps(own) for key, own in names.items()})
    return program.model_proto.SerializeToString()


def _write_folded(graph: bytes, target: Path) -> None:
    """With its constants worked out. At this level onnxruntime adds no operator of its own."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(target), _ERRORS_ONLY
    onnxruntime.InferenceSession(graph, options, _PROVIDERS)


def _check(model: TreeModel, clips: list[np.ndarray], target: Path) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(target, providers=_PROVIDERS)
    found = [session.run(None, {"clip": clip})[0] for clip in clips]
    expected = model.predict([clean_clip(clip, model.layout, "first") for clip in clips])
    gap = np.abs(np.array(found) - [list(own.probabilities.values()) for own in expected]).max()
    if not gap <= _TOLERANCE:
        raise UserError(
            f"The ONNX graph's probabilities differ from the model's by {gap:.2g}, so nothing was "
            "written. Export without --onnx."
        )


def _trial_clips(model: TreeModel) -> list[np.ndarray]:
    """Random poses that drift, since a model holds no clip."""
    random = np.random.default_rng(0)
    shape = model.people, len(model.layout.joints), len(model.layout.axes)
    drifts = (random.normal(0, 1, (frames, *shape)).cumsum(axis=0) for frames in _TRIAL_FRAMES)
    return [(random.uniform(200, 400, shape) + drift).astype(np.float32) for drift in drifts]


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks on libraries that are not installed, and on its own internals."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
