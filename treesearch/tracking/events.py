"""A search's log of what MLflow should hold: lines of JSON, in one part for each driver."""

import json
import time
from typing import Any

from treesearch.workspace.record import State
from treesearch.workspace.search_folder import EVENTS, SearchFolder

PARENT = "search"
"""The key of the search's own run."""
PARENT_TAG, DESCRIPTION_TAG = "mlflow.parentRunId", "mlflow.note.content"

Event = dict[str, Any]
Parts = dict[str, list[Event]]


def read_events(folder: SearchFolder) -> Parts:
    """Oldest first. A line that a crash cut short is left out."""
    parts: Parts = {}
    for name in folder.files.names(folder.stored(EVENTS)):
        if name.endswith(".jsonl"):
            lines = folder.log(f"{EVENTS}/{name}").read().split(b"\n")
            parts[name.removesuffix(".jsonl")] = [json.loads(line) for line in lines[:-1]]
    return parts


def run_status(state: State) -> str:
    """What MLflow calls a search that has ended so."""
    return {"finished": "FINISHED", "failed": "FAILED"}.get(state, "KILLED")


def closed(parts: Parts, state: State) -> Parts:
    """The parts, and one that ends the runs if the last driver did not live to."""
    name, events = list(parts.items())[-1]
    if events and (events[-1]["run"], events[-1]["action"]) == (PARENT, "end"):
        return parts
    now = {"run": PARENT, "time": round(time.time() * 1000)}
    ending = [
        now | {"action": "end_children"},
        now | {"action": "end", "status": run_status(state)},
    ]
    return parts | {f"{name}-ended": ending}
