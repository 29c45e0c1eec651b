"""Prediction through pyfunc and over HTTP, beside the same tree's nodes run one by one."""

import argparse
import json
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.serving import served
from benchmarks.sides import median_seconds
from benchmarks.untrained import untrained_model
from search_spaces.tree import fan
from treesearch.model.fusion import Fusion
from treesearch.model.tree_model import TreeModel
from treesearch.registry.packaging import write_package

_CLIPS, _FRAMES = 32, 64
_ROUNDS, _SECONDS_A_ROUND = 3, 0.15


def run(arguments: list[str]) -> dict[str, Any]:
    """`ratio` is the least of the ratios, and `cheapest_over_flat` the greatest of its kind."""
    # After treesearch, which turns its telemetry off.
    from mlflow.pyfunc import load_model

    parser = argparse.ArgumentParser(prog="python -m benchmarks predict", description=__doc__)
    parser.add_argument("--model", type=Path, help="A search's result-N/model folder.")
    parser.add_argument("--no-http", action="store_true")
    options = parser.parse_args(arguments)
    model = TreeModel.load(options.model) if options.model else untrained_model()
    shape = (_CLIPS, _FRAMES, model.people, len(model.layout.joints), len(model.layout.axes))
    clips = np.random.default_rng(0).uniform(0.5, 1, shape).astype(np.float32)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        packages = _packages(model, Path(scratch))
        loaded: dict[str, Callable[[Any], Any]] = {
            name: load_model(str(path)).predict for name, path in packages.items()
        }
        ours, theirs = (loaded[name](clips) for name in ("product", "peer"))
        routes = {"pyfunc": _route(loaded, clips[:1], clips)}
        if not options.no_http:
            servers = {name: stack.enter_context(served(p)) for name, p in packages.items()}
            for server in servers.values():
                server.wait()
            posts = {name: server.post for name, server in servers.items()}
            routes["http"] = _route(posts, _body(clips[:1]), _body(clips))
    figures = [figure for route in routes.values() for figure in route.values()]
    return {
        "peer": "the same tree's nodes run one by one",
        "model": {
            "nodes": len(model.tree.splits()),
            "voters": len(model.encoders),
            "node_networks": len(model.nodes),
        },
        "same_labels": ours["label"].equals(theirs["label"]),
        "largest_difference": float((ours["probability"] - theirs["probability"]).abs().max()),
        **routes,
        "ratio": min(figure["ratio"] for figure in figures),
        "cheapest_over_flat": max(figure["cheapest_over_flat"] for figure in figures),
    }


def _packages(model: TreeModel, folder: Path) -> dict[str, Path]:
    """The cheapest tree is one encoder with heads. The flat model is that encoder alone."""
    from mlflow.models import Model

    cheapest = replace(model, encoders=model.encoders[:1], nodes=[], fusion=Fusion(method="soft"))
    one_node = fan(model.tree.classes)
    flat = replace(
        cheapest,
        tree=one_node,
        side_names={one_node.split: model.classes},
        fusion=Fusion(method="vote"),
    )
    models = {"product": model, "peer": model, "cheapest": cheapest, "flat": flat}
    for name, each in models.items():
        each.save(folder / "trees" / name)
        write_package(folder / "trees" / name, model.layout, "", folder / name)
    peer = Model.load(folder / "peer")
    peer.flavors["python_function"]["loader_module"] = "benchmarks.one_by_one"
    peer.save(folder / "peer" / "MLmodel")
    return {name: folder / name for name in models}


def _body(clips: np.ndarray) -> bytes:
    """To a hundredth of a millimetre, as a sensor's files have it."""
    return json.dumps({"inputs": clips.astype(float).round(5).tolist()}).encode()


def _route(
    models: Mapping[str, Callable[[Any], object]], one: object, many: object
) -> dict[str, dict[str, float]]:
    return {
        "one_clip_milliseconds": _figures(models, one, lambda seconds: 1000 * seconds),
        "clips_per_second": _figures(models, many, lambda seconds: _CLIPS / seconds),
    }


def _figures(
    models: Mapping[str, Callable[[Any], object]], clips: object, unit: Callable[[float], float]
) -> dict[str, float]:
    """The models take turns, so that a busy moment does not fall on one alone."""
    rounds = [
        {name: median_seconds(partial(f, clips), _SECONDS_A_ROUND) for name, f in models.items()}
        for _ in range(_ROUNDS)
    ]
    seconds = {name: median(times[name] for times in rounds) for name in models}
    return {name: round(unit(taken), 1) for name, taken in seconds.items()} | {
        "ratio": round(seconds["peer"] / seconds["product"], 2),
        "cheapest_over_flat": round(seconds["cheapest"] / seconds["flat"], 2),
    }
