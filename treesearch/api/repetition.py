"""The `repeat` command."""

import statistics
from pathlib import Path
from typing import Any

import yaml

from search_spaces.settings_file import normalized
from treesearch.errors import UserError
from treesearch.workspace import Where, Workspace
from treesearch.workspace.outputs import write_output
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import SearchFolder

_MOST_SEEDS = 100
_HEADING = "# The winner of the search {}. `treesearch search FILE --data {}` trains it again.\n"
# What still matters once nothing is searched.
_KEPT_SETTINGS = (
    "task",
    "metric",
    "protocol",
    "classes",
    "seed",
    "final_fit",
    "recipe.mirror",
    "recipe.swap_people",
    "encoders.ridge",
    "fusion.cost_weight",
    "resources.",
)


def repeat(
    search: str, *, seeds: int = 3, out: str | Path | None = None, workspace: Where = None
) -> dict[str, Any]:
    """Train a search's winner again on `seeds` seeds, from the search's own upwards.

    Each run is a search of its own, called SEARCH.seedN. `out` gets the frozen spec.
    """
    from treesearch.api.searches import search as run_search

    if not 0 <= seeds <= _MOST_SEEDS or not (seeds or out):
        raise UserError(f"--seeds {seeds}: give 1 to {_MOST_SEEDS}, or 0 with --out.")
    folder = SearchFolder(Workspace.locate(workspace), search)
    record, result = folder.finished()
    spec = frozen_spec(record)
    if out:
        text = yaml.safe_dump(spec, sort_keys=False, default_flow_style=None, allow_unicode=True)
        write_output(out, _HEADING.format(record.name, record.dataset) + text)
    again = f".{result.number}" * (result.number > 1)
    runs: list[dict[str, Any]] = []
    for seed in range(spec["seed"], spec["seed"] + seeds):
        name = f"{record.name[:80]}{again}.seed{seed}"
        wanted = spec | {"seed": seed}
        found = run_search(wanted, data=record.dataset, name=name, workspace=folder.workspace)
        runs.append({"seed": seed, "name": name, "test": found["test"]})
    figures = {key: [run["test"][key] for run in runs] for key in runs[0]["test"]} if runs else {}
    return {
        "runs": runs,
        "mean": {key: statistics.fmean(values) for key, values in figures.items()},
        "sd": {key: statistics.stdev(v) if seeds > 1 else None for key, v in figures.items()},
        "spec": out and str(out),
    }


def frozen_spec(record: SearchRecord) -> dict[str, Any]:
    folds = record.result.model_dump()["folds"] if record.result else []
    if record.spec["task"] == "study":
        raise UserError(f"{record.name} is a cohort study, which has no winning tree to freeze.")
    if not all(frozen := [fold["frozen"] for fold in folds]):
        raise UserError(
            f"The search {record.name} is older than `repeat`. Extend it with a larger --budget."
        )
    kept = {key: value for key, value in record.spec.items() if key.startswith(_KEPT_SETTINGS)}
    if record.spec["network.checkpoint"]:
        raise UserError(
            f"The search {record.name} began from network.checkpoint, whose path is not on "
            "record. Run it again with --set seed=N instead."
        )
    for key in ("network.start", "network.backbone"):  # On record, a digest follows the name.
        kept[key] = record.spec[key] and record.spec[key].partition(" ")[0]
    # Nothing is shortened, so the budget only has to be long enough not to be overrun.
    return normalized(kept) | {"budget": f"{min(4 * record.budget, 5e6):.0f}s", "frozen": frozen}
