"""Test errors against wall time, beside three peers on the same cores and the same split.

Every budget is fixed beforehand, and every run starts from nothing.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.command import timed
from benchmarks.public_sets import SETS
from benchmarks.sides import OWN_PYTHON, PEERS_PYTHON, run_module
from trainables.allocator import ALLOCATOR_VARIABLES
from trainables.graph import parents
from treesearch.data.dataset import open_dataset
from treesearch.search.preparation import Selection

_OURS, _STGCN, _TUNE, _AEON = "treesearch", "ST-GCN++", "Tune + ASHA", "MultiRocket-Hydra"
_SIDES = (_OURS, _STGCN, _TUNE, _AEON)
_CASES = ("utd-mhad", "nw-ucla-published", "ui-prmd", "penn-action")

Point = dict[str, float]
"""The `errors` and the `seconds` of one run, or their means over the seeds."""
Curves = dict[str, list[Point]]


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks search", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(SETS), default=list(_CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budgets", nargs="+", type=int, default=[30, 60, 180], help="Seconds.")
    parser.add_argument("--peer-budget", type=int, default=1200, help="Of each network peer.")
    parser.add_argument("--peer-seeds", type=int, help="Fewer seeds for the network peers.")
    parser.add_argument("--sides", nargs="+", choices=_SIDES, default=_SIDES)
    parser.add_argument("--keep", type=Path, help="Keep each run's result here, and reuse it.")
    parser.add_argument("--plot", type=Path, help="A PNG file.")
    options = parser.parse_args(arguments)
    curves = {name: _curves(name, options) for name in options.cases}
    if set(options.sides) != set(_SIDES):
        return curves
    if options.plot:
        _plot(curves, options.plot)
    return {name: own | _ratios(own) for name, own in curves.items()}


def _curves(name: str, options: argparse.Namespace) -> Curves:
    cores, protocol = len(os.sched_getaffinity(0)), SETS[name].protocol or "null"
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch)
        data = SETS[name].imported(workspace)
        arrays = _prepared(workspace, data, SETS[name].protocol)

        def ours(budget: int, seed: int) -> float:
            for network in workspace.glob("networks/*"):
                network.unlink()
            sets = (f"--budget={budget}s", f"--set=protocol={protocol}", f"--set=seed={seed}")
            found, _ = timed(workspace, "search", "auto", "--data", data, *sets)
            return round((1 - found["test"]["fused"]) * found["test_clips"])

        def point(side: str, budget: int, errors: Callable[[int, int], float]) -> Point:
            runs, fewer = [], options.peer_seeds if side in (_STGCN, _TUNE) else None
            for seed in range(fewer or options.seeds):
                kept = (options.keep or workspace) / f"{name} {side} {budget} {cores} {seed}.json"
                if not kept.exists():
                    start, count = time.perf_counter(), errors(budget, seed)
                    kept.write_text(json.dumps([count, time.perf_counter() - start]))
                runs.append(json.loads(kept.read_text()))
            means = (round(fmean(column), 1) for column in zip(*runs, strict=True))
            return dict(zip(("errors", "seconds"), means, strict=True))

        peer, time_given = partial(run_module, variables=ALLOCATOR_VARIABLES), options.peer_budget
        stock = partial(peer, OWN_PYTHON, "stock", workspace, data, protocol)
        sides: dict[str, tuple[list[int], Callable[[int, int], float]]] = {
            _OURS: (sorted(options.budgets), ours),
            _STGCN: ([time_given], partial(peer, PEERS_PYTHON, "stgcn_plus", arrays)),
            _TUNE: ([time_given], stock),
            _AEON: ([0], partial(peer, PEERS_PYTHON, "rocket", arrays)),
        }
        return {
            side: [point(side, budget, errors) for budget in budgets]
            for side, (budgets, errors) in sides.items()
            if side in options.sides
        }


def _prepared(workspace: Path, data: str, protocol: str | None) -> Path:
    """The peers get the clips as our networks do: gaps filled, centred and scaled."""
    clips, [names] = Selection.of(open_dataset(data, workspace), protocol).prepared()
    train, test = clips.subsets[names.train_and_val], clips.subsets[names.test]
    np.savez(
        path := workspace / "arrays.npz",
        train=clips.keypoints[train],
        train_labels=clips.labels[train],
        test=clips.keypoints[test],
        test_labels=clips.labels[test],
        parents=parents(clips.skeleton),
        center=clips.skeleton.center,
    )
    return path


def _ratios(curves: Curves) -> dict[str, Any]:
    ours, [aeon] = curves[_OURS], curves[_AEON]

    def times_sooner(peer: Point) -> float | None:
        """By the shortest budget from which on we make no more errors. None if none does."""
        for number, own in enumerate(ours):
            if all(later["errors"] <= peer["errors"] for later in ours[number:]):
                return round(peer["seconds"] / own["seconds"], 1)
        return None

    in_its_time = [ours[0], *(own for own in ours if own["seconds"] <= aeon["seconds"])][-1]
    return {
        "times_sooner": {side: times_sooner(curves[side][0]) for side in (_STGCN, _TUNE, _AEON)},
        "share_of_aeons_errors": round(in_its_time["errors"] / max(aeon["errors"], 1), 2),
    }


def _plot(cases: dict[str, Curves], path: Path) -> None:
    figure = Figure((max(3 * len(cases), 7), 3), layout="constrained")
    panels = figure.subplots(1, len(cases), squeeze=False, sharex=True)[0]
    for axes, (name, curves) in zip(panels, cases.items(), strict=True):
        for (side, points), marker in zip(curves.items(), "osD^", strict=True):
            seconds, errors = ([point[key] for point in points] for key in ("seconds", "errors"))
            axes.plot(seconds, errors, marker=marker, label=side, clip_on=False)
        axes.set(title=name, xscale="log", xlabel="Wall time, s", ylim=(0, None))
    panels[0].set_ylabel("Test errors")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=100)
