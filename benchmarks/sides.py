"""Runs one side of a comparison in a process of its own, and times work."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parent.parent
OWN_PYTHON = Path(sys.executable)
PEERS_PYTHON = _ROOT / ".peers" / "bin" / "python"
"""Built by `make peers`."""


def run_module(python: Path, name: str, *arguments: object, variables: Mapping[str, str]) -> Any:
    """The JSON that a module of this package prints last."""
    command = [str(python), "-m", f"benchmarks.{name}", *map(str, arguments)]
    printed = subprocess.check_output(command, cwd=_ROOT, env={**os.environ, **variables})
    return json.loads(printed.splitlines()[-1])


def median_seconds(work: Callable[[], object], seconds: float) -> float:
    """After one run off the clock: of three runs, or as many as fit in `seconds`."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
