"""The `ados` preset on the Kinect gait set in TREESEARCH_REAL_DATA, from its xlsx files."""

import argparse
import csv
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.command import real_data, timed
from treesearch.examples.generated_actions import write_table

_FOLDERS = {"td": "Typical", "asd": "Autism/children with ASD"}
_SHOWN = ("figures", "auc_over_confounds", "auc_added", "confounds", "nodes", "verdict", "note")


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks gait", description=__doc__)
    parser.add_argument("--workspace", type=Path, help="Keep the search here. It must be new.")
    options, root = parser.parse_args(arguments), real_data().resolve() / "asd-kinect-gait"
    rows: list[list[object]] = [["path", "label", "subject", "sex", "age"]]
    for row in csv.DictReader((root / "participants.csv").read_text().splitlines()):
        group, number = row["group"], row["id"]
        path = root / _FOLDERS[group] / number / "video" / "8.xlsx"
        rows.append([path, group, group + number, row["sex"], row["age_years"]])
    with tempfile.TemporaryDirectory() as scratch:
        workspace, manifest = options.workspace or Path(scratch), Path(scratch, "manifest.csv")
        write_table(manifest, rows)
        _, importing = timed(workspace, "import", "manifest", manifest, "--name", "gait")
        found, searching = timed(workspace, "search", "ados", "--data", "gait", "--name", "gait")
    return {key: found[key] for key in _SHOWN} | {
        "balanced_accuracy_by_fold": [fold["balanced_accuracy"] for fold in found["folds"]],
        "seconds": {"import": importing, "search": searching},
    }
