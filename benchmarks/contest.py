"""What `search` and `flat` share: their cases, and running each side on one."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.command import real_data, timed

PEER = "Ray Tune + OptunaSearch + ASHA"
_PROTOCOLS = {"utd-mhad": "xsub", "sbu": "fold1"}


@dataclass(frozen=True, slots=True)
class Case:
    data: str
    workspace: Path
    seconds: float
    kept: Path

    def peer(self, kind: str) -> dict[str, Any]:
        cores = len(os.sched_getaffinity(0))
        path = self.kept / f"{kind}-{self.data}-{self.seconds:.0f}s-{cores}-cores.json"
        if not path.exists():
            arguments = (kind, self.data, _PROTOCOLS[self.data], str(self.seconds))
            printed = subprocess.check_output(
                [sys.executable, "-m", "benchmarks.stock", *arguments],
                env=os.environ | {"TREESEARCH_WORKSPACE": str(self.workspace)},
            )
            path.write_bytes(printed.splitlines()[-1])
        return json.loads(path.read_bytes())

    def product(self, seconds: float) -> dict[str, Any]:
        """A search from nothing: it finds no network in the store."""
        for network in self.workspace.glob("networks/*"):
            network.unlink()
        settings = ("--budget", f"{seconds:.0f}s", "--set", f"protocol={_PROTOCOLS[self.data]}")
        found, wall = timed(self.workspace, "search", "auto", "--data", self.data, *settings)
        return {"accuracy": found["test"]["fused"], "clips": found["test_clips"], "seconds": wall}


def run_cases(
    parser: argparse.ArgumentParser,
    arguments: list[str],
    minutes: float,
    contest: Callable[[Case], dict[str, Any]],
) -> dict[str, Any]:
    parser.add_argument("--cases", nargs="*", choices=list(_PROTOCOLS), default=list(_PROTOCOLS))
    parser.add_argument("--minutes", type=float, default=minutes, help="The peer's time.")
    parser.add_argument("--keep", type=Path, help="Keep the peer's results here, and reuse them.")
    options = parser.parse_args(arguments)
    source, cases = real_data(), {}
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch)
        for data in options.cases:
            timed(workspace, "import", data, source / data, "--name", data)
            case = Case(data, workspace, 60 * options.minutes, options.keep or workspace)
            cases[data] = contest(case)
    return {"peer": PEER, "cores": len(os.sched_getaffinity(0)), "cases": cases}
