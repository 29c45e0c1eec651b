"""Import, search with `auto`, promote and predict, on the public sets in TREESEARCH_REAL_DATA."""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.command import timed
from treesearch.data.dataset import open_dataset
from treesearch.data.protocols import split

# Each case's format, protocol and budget.
_CASES = {
    "utd-mhad": ("utd-mhad", "xsub", "10m"),
    "sbu": ("sbu", "folds", "20m"),
    "nw-ucla": ("nw-ucla", "xview", "10m"),
    "nw-ucla-published": ("nw-ucla", "published", "10m"),
}


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks accuracy", description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=list(_CASES), default=list(_CASES))
    parser.add_argument("--budget", help="One budget for every case.")
    parser.add_argument("--workspace", type=Path, help="Keep the searches here. It must be new.")
    options = parser.parse_args(arguments)
    if not (data := os.environ.get("TREESEARCH_REAL_DATA")):
        return {"skipped": "Set TREESEARCH_REAL_DATA to the folder of sbu, utd-mhad and nw-ucla."}
    with tempfile.TemporaryDirectory() as scratch:
        workspace = options.workspace or Path(scratch)
        return {name: _case(name, Path(data), options.budget, workspace) for name in options.cases}


def _case(name: str, data: Path, budget: str | None, workspace: Path) -> dict[str, Any]:
    format, protocol, own_budget = _CASES[name]
    seconds = {}
    _, seconds["import"] = timed(workspace, "import", format, data / format, "--name", format)
    settings = ("--budget", budget or own_budget, "--set", f"protocol={protocol}")
    found, seconds["search"] = timed(
        workspace, "search", "auto", "--data", format, "--name", name, *settings
    )
    model, seconds["promote"] = timed(workspace, "promote", name, "--model", name)
    answers, seconds["predict"] = timed(
        workspace, "predict", model["model_uri"], format, data / format
    )
    figures = (
        "budget",
        "test_clips",
        "test",
        "against",
        "trees_scored",
        "networks_trained",
        "networks_reused",
        "worker_utilisation",
    )
    result = {key: found[key] for key in figures} | {"seconds": seconds}
    result["folds"] = [
        {"size": f["size"], "encoders": f["encoders"], "fused": f["test"]["fused"]}
        for f in found["folds"]
    ]
    dataset = open_dataset(format, workspace)
    if len(folds := split(dataset, protocol).folds) == 1:
        labels = {row["clip"]: row["label"] for row in answers["predictions"]}
        right = [
            labels[dataset.clips[i]] == dataset.classes[dataset.labels[i]] for i in folds[0].test
        ]
        result["accuracy_of_predict"] = float(np.mean(right))
    return result
