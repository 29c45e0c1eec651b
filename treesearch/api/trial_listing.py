"""The `trials` command."""

import tempfile
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from search_spaces.studies import log_loss_of, open_storage
from treesearch.workspace import Where, Workspace
from treesearch.workspace.outputs import as_csv, write_output
from treesearch.workspace.search_folder import SearchFolder

# By the stage that a study's name holds.
_KINDS = {
    "screening": "encoder",
    "encoders": "encoder",
    "structures": "structure",
    "nodes": "node",
    "designs": "design",
}


def trials(
    search: str, *, csv_file: str | Path | None = None, workspace: Where = None
) -> dict[str, Any]:
    """Every trial of a search, running or finished, in the order that they began."""
    folder = SearchFolder(Workspace.locate(workspace), search)
    prefix = f"{folder.read().id}/"
    with tempfile.TemporaryDirectory() as scratch:
        journal = Path(scratch, folder.journal.name)  # A copy, since a driver may be writing.
        journal.write_bytes(folder.log(journal.name).read())
        storage = open_storage(folder.workspace.optuna_url or journal)
        found = [
            (trial, name.removeprefix(prefix))
            for name in optuna.get_all_study_names(storage)
            if name.startswith(prefix)
            for trial in optuna.load_study(study_name=name, storage=storage).trials
            if trial.datetime_start
        ]
    rows = [_row(*one) for one in sorted(found, key=lambda one: str(one[0].datetime_start))]
    if csv_file:
        names = dict.fromkeys(name for row in rows for name in row["settings"])
        table = [
            {key: value for key, value in row.items() if key != "settings"}
            | names
            | row["settings"]
            for row in rows
        ]
        write_output(csv_file, as_csv(table) if table else "")
    return {"trials": rows}


def _row(trial: FrozenTrial, study: str) -> dict[str, Any]:
    parts, noted = study.split("/"), trial.user_attrs
    stage = max(place for place, part in enumerate(parts) if part in _KINDS)
    kind = _KINDS[parts[stage]]
    return {
        "kind": kind,
        "stage": parts[stage],
        "fold": "/".join(parts[:stage]),
        "node": noted.get("node"),
        "number": trial.number,
        "state": trial.state.name.lower(),
        "val_log_loss": None if kind == "structure" else log_loss_of(trial),
        "objective": trial.value if trial.state.name == "COMPLETE" else None,
        "val_accuracy": noted.get("accuracy"),
        "tree_cost": trial.value if kind == "structure" else None,
        "settings": noted.get("settings", trial.params),
    }
