"""Who fouls whom in the hockey set in TREESEARCH_REAL_DATA, in five folds of whole games."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.command import real_data, timed
from treesearch.examples.generated_actions import write_table


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks dominance", description=__doc__)
    parser.add_argument("--budget", default="5m")
    options = parser.parse_args(arguments)
    # A file is named _YEAR-MONTH-DAY-TEAM-TEAM-FEED, and lists the offender first.
    rows: list[list[object]] = [["path", "label", "subject", "main_person"]]
    for path in sorted((real_data().resolve() / "hockey").glob("*/*.json")):
        rows.append([path, path.parent.name, path.stem.rpartition("-")[0], "first"])
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch)
        write_table(workspace / "manifest.csv", rows)
        timed(workspace, "import", "manifest", workspace / "manifest.csv", "--name", "hockey")
        settings = ("--budget", options.budget, "--set", "protocol=cv5")
        found, seconds = timed(workspace, "search", "dominance", "--data", "hockey", *settings)
    return {key: found[key] for key in ("test_clips", "test", "intervals")} | {"seconds": seconds}
