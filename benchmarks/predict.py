"""Prediction through pyfunc and over HTTP, on a search's test clips.

The tree is timed beside its flat model, and beside the same voters asked for every clip. That
shows whether the cost that `predict` reports, which is counted and not timed, is true.
"""

import argparse
import json
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from benchmarks.serving import served
from benchmarks.sides import median_seconds
from treesearch.data.dataset import open_dataset
from treesearch.evaluation.outcomes import load_outcomes
from treesearch.model.fusion import Fusion
from treesearch.model.tree_model import TreeModel
from treesearch.registry.packaging import write_package
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder

_CLIPS, _HTTP_CLIPS = 256, 32
_ROUNDS, _SECONDS_A_ROUND = 3, 0.15

Predictors = Mapping[str, Callable[[Any], object]]


def run(arguments: list[str]) -> dict[str, Any]:
    # After treesearch, which turns its telemetry off.
    from mlflow.pyfunc import load_model

    parser = argparse.ArgumentParser(prog="python -m benchmarks predict", description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("search")
    parser.add_argument("--no-http", action="store_true")
    options = parser.parse_args(arguments)
    folder = SearchFolder(Workspace.locate(options.workspace), options.search)
    record, result = folder.finished()
    results, dataset = (
        folder.results(result.number),
        open_dataset(record.dataset, folder.workspace),
    )
    rows = np.random.default_rng(0).permutation(load_outcomes(results, "test", 1).rows)[:_CLIPS]
    clips = [dataset.keypoints(dataset.clips[row]) for row in rows]
    models = _models(TreeModel.load(results / "model"))
    figures: dict[str, Any] = {
        "reported_cost": {
            name: round(fmean(found.cost or 0 for found in model.predict(clips)), 2)
            for name, model in models.items()
        },
        "in_process": _route({name: m.predict for name, m in models.items()}, clips, list),
        "mean_clip_alone_milliseconds": _mean_alone(models["tree"], clips),
    }
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        packages = {name: Path(scratch, name) for name in models}
        for name, model in models.items():
            model.save(saved := Path(scratch, "trees", name, "model"))
            write_package(saved, model.layout, "", packages[name])
        loaded = {name: load_model(str(path)).predict for name, path in packages.items()}
        figures["pyfunc"] = _route(loaded, clips, _padded)
        if not options.no_http:
            servers = {name: stack.enter_context(served(p)) for name, p in packages.items()}
            for server in servers.values():
                server.wait()
            posts = {name: server.post for name, server in servers.items()}
            figures["http"] = _route(posts, clips[:_HTTP_CLIPS], _body)
            figures["http_binary"] = _route(posts, clips[:_HTTP_CLIPS], _binary_body)
    return figures


def _models(tree: TreeModel) -> dict[str, TreeModel]:
    voters = len(tree.fusion.mixtures)
    ensemble = replace(
        tree,
        nodes=[],
        costs=tree.costs[:voters],
        fusion=replace(tree.fusion, sureness=None, node_weights=[]),
    )
    alone = replace(ensemble, fusion=Fusion(method="vote", mixtures=[[1.0]]), ridge_place=0)
    place = int(tree.ridge is not None and tree.ridge_place == 0)
    return {
        "tree": tree,
        "all_voters": ensemble,
        "one_encoder": replace(
            alone, encoders=tree.encoders[:1], ridge=None, costs=[tree.costs[place]]
        ),
        "ridge": replace(alone, encoders=[], costs=[tree.costs[tree.ridge_place]]),
    }


def _padded(clips: list[np.ndarray]) -> np.ndarray:
    batch = np.zeros((len(clips), *np.max([clip.shape for clip in clips], axis=0)), np.float32)
    for row, clip in zip(batch, clips, strict=True):
        row[: len(clip), : clip.shape[1]] = np.nan_to_num(clip)
    return batch


def _body(clips: list[np.ndarray]) -> bytes:
    """To a hundredth of a millimetre, as a sensor's files have it."""
    return json.dumps({"inputs": _padded(clips).astype(float).round(5).tolist()}).encode()


def _binary_body(clips: list[np.ndarray]) -> bytes:
    np.save(file := BytesIO(), _padded(clips))
    return json.dumps({"inputs": b64encode(file.getvalue()).decode()}).encode()


def _mean_alone(model: TreeModel, clips: list[np.ndarray]) -> float:
    """CPU milliseconds for a clip that comes by itself. Unsure clips take longer than others."""
    start = time.process_time()
    for clip in clips:
        model.predict([clip])
    return round(1000 * (time.process_time() - start) / len(clips), 1)


def _route(
    models: Predictors, clips: list[np.ndarray], form: Callable[[list[np.ndarray]], object]
) -> dict[str, dict[str, float]]:
    one, many = _seconds(models, form(clips[:1])), _seconds(models, form(clips))
    return {
        "one_clip_milliseconds": {name: round(1000 * own, 1) for name, own in one.items()},
        "clips_per_second": {name: round(len(clips) / own) for name, own in many.items()},
    }


def _seconds(models: Predictors, clips: object) -> dict[str, float]:
    """The models take turns, so that a busy moment does not fall on one alone."""
    rounds = [
        {name: median_seconds(partial(f, clips), _SECONDS_A_ROUND) for name, f in models.items()}
        for _ in range(_ROUNDS)
    ]
    return {name: median(times[name] for times in rounds) for name in models}
