"""Times the command line from outside, as a user would see it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any


def command_line(workspace: Path, *arguments: object) -> list[str]:
    words = [*map(str, arguments), "--workspace", str(workspace), "--json"]
    return [sys.executable, "-m", "treesearch", *words]


def timed(workspace: Path, *arguments: object) -> tuple[dict[str, Any], float]:
    """What the command printed, and its seconds."""
    start = time.perf_counter()
    done = subprocess.run(command_line(workspace, *arguments), stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout), round(time.perf_counter() - start, 1)


def real_data() -> Path:
    if not (folder := os.environ.get("TREESEARCH_REAL_DATA")):
        sys.exit("Set TREESEARCH_REAL_DATA to the folder that holds the public datasets.")
    return Path(folder)
