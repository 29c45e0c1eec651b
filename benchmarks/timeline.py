"""Segment F1 and speed on SHREC'21's test recordings (Caputo, Giachetti et al.)."""

import argparse
import csv
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.command import real_data, timed
from treesearch.examples.generated_actions import write_table

_FPS = 50


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks timeline", description=__doc__)
    parser.add_argument("--budget", default="10m")
    parser.add_argument("--workspace", type=Path, help="Keep the search here. It must be new.")
    options, root = parser.parse_args(arguments), real_data().resolve() / "shrec21"
    columns, *rows = csv.reader((root / "clips.csv").read_text().splitlines())
    tested = [[root / path, *rest] for path, *rest in rows if rest[1] == "test"]
    with tempfile.TemporaryDirectory() as scratch:
        workspace = options.workspace or Path(scratch)
        marked, whole = Path(scratch, "marked.csv"), Path(scratch, "whole.csv")
        write_table(marked, [columns, *tested])
        write_table(whole, [["path"], *([path] for path in dict.fromkeys(r[0] for r in tested))])
        source = ("manifest", root / "clips.csv", "--layout", root / "layout.yaml")
        timed(workspace, "import", *source, "--name", "shrec21", "--background")
        search = ("auto", "--data", "shrec21", "--name", "shrec21", "--budget", options.budget)
        timed(workspace, "search", *search)
        model = workspace / "searches" / "shrec21" / "result-1" / "model"
        scores, _ = timed(workspace, "evaluate", model, "manifest", marked)
        found, seconds = timed(workspace, "predict", model, "manifest", whole, "--timeline")
    frames = sum(each["end_frame"] - each["start_frame"] for each in found["recordings"])
    return scores["timeline"] | {
        "budget": options.budget,
        "accuracy_on_marked_scenes": scores["accuracy"],
        "times_real_time": round(frames / _FPS / seconds, 1),
    }
