"""A search's log of what MLflow should hold: lines of JSON, in one part for each driver."""

import json
from typing import Any

from treesearch.searching.folder import EVENTS, SearchFolder

PARENT = "search"
"""The key of the search's own run."""

Event = dict[str, Any]
Parts = dict[str, list[Event]]


def read_events(folder: SearchFolder) -> Parts:
    """Oldest first. A line that a crash cut short is left out."""
    parts: Parts = {}
    for name in folder.files.names(folder.stored(EVENTS)):
        if name.endswith(".jsonl"):
            lines = (folder.files.read(folder.stored(f"{EVENTS}/{name}")) or b"").split(b"\n")
            parts[name.removesuffix(".jsonl")] = [json.loads(line) for line in lines[:-1]]
    return parts
