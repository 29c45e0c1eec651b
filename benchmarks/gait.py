"""The `ados` preset on the real cohorts in TREESEARCH_REAL_DATA, over repeats of the folds."""

import argparse
import csv
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.command import real_data, timed
from treesearch.examples.generated_actions import write_table

_FOLDERS = {"td": "Typical", "asd": "Autism/children with ASD"}
_SHOWN = ("figures", "auc_over_confounds", "auc_added", "nodes", "verdict", "note", "seconds")


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks gait", description=__doc__)
    parser.add_argument(
        "--turns", action="store_true", help="The Parkinson's turns, not the gait."
    )
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--workspace", type=Path, help="Keep the searches here. It must be new.")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = options.workspace or Path(scratch)
        source = _turns() if options.turns else [_gait_manifest(Path(scratch, "manifest.csv"))]
        timed(workspace, "import", "manifest", *source, "--name", "cohort")
        repeats = []
        for repeat in range(options.repeats):
            sets = [f"--set={setting}" for setting in (*options.set, f"study.repeat={repeat}")]
            search = ("search", "ados", "--data", "cohort", "--name", f"repeat{repeat}", *sets)
            found, _ = timed(workspace, *search)
            repeats.append({key: found[key] for key in _SHOWN})
    means = {
        name: {
            key: fmean(own["figures"][name][key]["value"] for own in repeats) for key in figures
        }
        for name, figures in repeats[0]["figures"].items()
    }
    return {"mean": means, "repeats": repeats}


def _turns() -> list[object]:
    root = real_data() / "remap-turning"
    return [root / "clips.csv", "--layout", root / "layout.yaml"]


def _gait_manifest(manifest: Path) -> object:
    root = real_data().resolve() / "asd-kinect-gait"
    rows: list[list[object]] = [["path", "label", "subject", "sex", "age"]]
    for row in csv.DictReader((root / "participants.csv").read_text().splitlines()):
        group, number = row["group"], row["id"]
        path = root / _FOLDERS[group] / number / "video" / "8.xlsx"
        rows.append([path, group, group + number, row["sex"], row["age_years"]])
    write_table(manifest, rows)
    return manifest
