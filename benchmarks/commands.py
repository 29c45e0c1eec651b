"""Seconds that each command takes on a workspace with a finished search: on the command line, and
as a function in a program that has called it once before.

`accuracy --workspace` makes a small one, and `scale --workspace` one of NTU's size. Models named
`timing` are registered in it, so run this once on a workspace.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import treesearch
from benchmarks.command import timed
from treesearch.examples.generated_actions import write_table

_MODEL, _CLIPS = "timing", 100
_URI = f"models:/{_MODEL}@champion"

Command = tuple[tuple[object, ...], Callable[..., object]]
"""The words on the command line, and the function, which still takes `workspace`."""


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks commands", description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("search")
    options = parser.parse_args(arguments)
    workspace, name = options.workspace, options.search
    data = treesearch.status(name, workspace=workspace)["dataset"]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "treesearch", "--help"], capture_output=True, check=True)
    seconds = {"--help": [round(time.perf_counter() - start, 1)]}
    dataset = treesearch.open_dataset(data, workspace)
    with tempfile.TemporaryDirectory() as folder:
        scratch, rows = Path(folder), [["path", "label"]]
        clips = [dataset.keypoints(clip) for clip in dataset.clips[:_CLIPS]]
        for number, clip in enumerate(clips):
            np.save(scratch / f"{number}.npy", clip)
            rows.append([f"{number}.npy", dataset.classes[dataset.labels[number]]])
        write_table(scratch / "clips.csv", rows)
        np.save(scratch / "long.npy", np.concatenate([clip[:, :1] for clip in clips]))
        for title, (words, function) in _commands(name, data, scratch).items():
            seconds[title] = [timed(workspace, *words)[1]]
            function(workspace=workspace)
            start = time.perf_counter()
            function(workspace=workspace)
            seconds[title].append(round(time.perf_counter() - start, 1))
    return {"clips": len(dataset), "timeline_frames": sum(map(len, clips)), "seconds": seconds}


def _commands(name: str, data: str, scratch: Path) -> dict[str, Command]:
    clips, long, numbers = scratch / "clips.csv", scratch / "long.npy", count()
    planned: dict[str, Any] = {"data": data, "budget": "1h", "dry_run": True}

    def promote(workspace: Path) -> object:
        return treesearch.promote(name, model=f"{_MODEL}{next(numbers)}", workspace=workspace)

    def export(onnx: bool, workspace: Path) -> object:
        out = scratch / f"exported{next(numbers)}"
        return treesearch.export(_URI, out=out, onnx=onnx, workspace=workspace)

    return {
        "status": (("status", name), partial(treesearch.status, name)),
        "report": (("report", name), partial(treesearch.report, name)),
        "list": (("list",), treesearch.list_workspace),
        "trials": (("trials", name), partial(treesearch.trials, name)),
        "compare": (("compare", name, name), partial(treesearch.compare, [name, name])),
        "inspect": (("inspect", data), partial(treesearch.inspect_dataset, data)),
        "clean --dry-run": (("clean", "--dry-run"), partial(treesearch.clean, dry_run=True)),
        "repeat --seeds 0": (
            ("repeat", name, "--seeds", 0, "--out", scratch / "frozen.yaml"),
            partial(treesearch.repeat, name, seeds=0, out=scratch / "frozen.yaml"),
        ),
        "promote": (
            ("promote", name, "--model", _MODEL),
            promote,
        ),
        "predict": (
            ("predict", _URI, "manifest", clips),
            partial(treesearch.predict, _URI, "manifest", clips),
        ),
        "predict --timeline": (
            ("predict", _URI, "npy", long, "--timeline"),
            partial(treesearch.predict, _URI, "npy", long, timeline=True),
        ),
        "evaluate": (
            ("evaluate", _URI, "manifest", clips),
            partial(treesearch.evaluate, _URI, "manifest", clips),
        ),
        "export": (("export", _URI, "--out", scratch / "plain"), partial(export, False)),
        "export --onnx": (
            ("export", _URI, "--out", scratch / "onnx", "--onnx"),
            partial(export, True),
        ),
        "search --dry-run": (
            ("search", "auto", "--data", data, "--dry-run", "--budget", "1h"),
            partial(treesearch.search, "auto", **planned),
        ),
    }
