"""Seconds that each command takes on a workspace with a finished search.

`accuracy --workspace` makes a small one, and `scale --workspace` one of NTU's size. A model named
`timing` is registered in it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import treesearch
from benchmarks.command import timed

_MODEL, _CLIPS = "timing", 100


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks commands", description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("search")
    options = parser.parse_args(arguments)
    workspace, name = options.workspace, options.search
    data = treesearch.status(name, workspace=workspace)["dataset"]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "treesearch", "--help"], capture_output=True, check=True)
    seconds = {"--help": round(time.perf_counter() - start, 2)}
    with tempfile.TemporaryDirectory() as scratch:
        dataset = treesearch.open_dataset(data, workspace)
        for number, clip in enumerate(dataset.clips[:_CLIPS]):
            np.save(Path(scratch, f"{number}.npy"), dataset.keypoints(clip))
        commands: dict[str, tuple[object, ...]] = {
            "status": ("status",),
            "status SEARCH": ("status", name),
            "inspect": ("inspect", data),
            "compare": ("compare", name, name),
            "report": ("report", name),
            "clean --dry-run": ("clean", "--dry-run"),
            "search --dry-run": ("search", "auto", "--data", data, "--dry-run", "--budget", "1h"),
            "promote": ("promote", name, "--model", _MODEL),
            "predict": ("predict", f"models:/{_MODEL}@champion", "npy", scratch),
        }
        seconds |= {title: timed(workspace, *words)[1] for title, words in commands.items()}
    return {"clips": len(dataset), "seconds": seconds}
