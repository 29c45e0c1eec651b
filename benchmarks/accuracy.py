"""Test errors and prediction cost of `auto` on the public sets in TREESEARCH_REAL_DATA."""

import argparse
import csv
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.command import timed
from benchmarks.public_sets import SETS, USUAL
from treesearch.examples.generated_actions import write_table

_SHOWN = ("test_clips", "seconds", "cost", "graded", "verdict", "trees_scored")


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks accuracy", description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=list(SETS), default=list(USUAL))
    parser.add_argument("--budget", default="3m", help="Of each case, with all its folds.")
    parser.add_argument("--set", action="append", default=[], help="Passed on to the search.")
    parser.add_argument(
        "--labels", type=int, help="Keep so many training labels a class. For manifest sets."
    )
    parser.add_argument("--checkout", type=Path, help="Run the treesearch in this folder instead.")
    parser.add_argument("--workspace", type=Path, help="Keep the searches here. It must be new.")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = (options.workspace or Path(scratch)).resolve()
        with chdir(options.checkout or "."):
            return {name: _case(name, options, workspace) for name in options.cases}


def _case(name: str, options: argparse.Namespace, workspace: Path) -> dict[str, Any]:
    case, labels = SETS[name], options.labels
    data = case.imported(
        workspace, _with_few_labels(case.source, labels, workspace) if labels else None
    )
    changes = [f"protocol={case.protocol or 'null'}", *options.set]
    settings = ["--budget", options.budget, *(word for one in changes for word in ("--set", one))]
    found, _ = timed(workspace, "search", "auto", "--data", data, "--name", name, *settings)
    errors = {
        kind: round((1 - found["test"][kind]) * found["test_clips"])
        for kind in ("fused", "flat", "flat_ensemble")
    }
    return {"errors": errors} | {key: found.get(key) for key in _SHOWN}


def _with_few_labels(manifest: Path, count: int, folder: Path) -> Path:
    """A copy of the manifest in which all but `count` training clips of a class are unlabelled."""
    rows = list(csv.DictReader(manifest.read_text(encoding="utf-8").splitlines()))
    seen = Counter[str]()
    for row in Random(0).sample(rows, len(rows)):
        row["path"] = str(manifest.parent / row["path"])
        if row["split"] != "test":
            seen[row["label"]] += 1
            row["split"] = "train"
            row["label"] = row["label"] if seen[row["label"]] <= count else ""
    folder.mkdir(parents=True, exist_ok=True)
    write_table(
        copy := folder / "few-labels.csv", [list(rows[0]), *(list(r.values()) for r in rows)]
    )
    return copy
