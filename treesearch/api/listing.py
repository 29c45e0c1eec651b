"""The `list` command: a workspace's datasets, searches and models."""

from dataclasses import replace
from typing import Any

from treesearch.data.dataset import open_dataset
from treesearch.data.sharing import stored_names
from treesearch.errors import UserError
from treesearch.workspace import Where, Workspace
from treesearch.workspace.search_folder import SearchFolder, all_searches

Facts = dict[str, Any]

KINDS = ("dataset", "search", "model")
_PLURALS = dict(zip(("datasets", "searches", "models"), KINDS, strict=True))


def list_workspace(kind: str | None = None, *, workspace: Where = None) -> Facts:
    """The `datasets`, `searches` and `models`, or only those of one `kind`.

    A dataset or search that cannot be read is listed with its `error`.
    """
    home = Workspace.locate(workspace)
    listings = {
        "datasets": lambda: [_dataset(name, home) for name in dataset_names(home)],
        "searches": lambda: [_search(folder) for folder in all_searches(home)],
        "models": lambda: _models(home),
    }
    wanted = [checked_kind(kind)] if kind else KINDS
    return {key: listed() for key, listed in listings.items() if _PLURALS[key] in wanted}


def checked_kind(kind: str) -> str:
    """One of `KINDS`, from its singular or plural."""
    if (singular := _PLURALS.get(kind.lower(), kind.lower())) not in KINDS:
        raise UserError(f"KIND: {kind!r} is not dataset, search or model.")
    return singular


def dataset_names(workspace: Workspace) -> list[str]:
    own = (path.stem for path in workspace.root.glob("datasets/*.parquet"))
    return sorted({*own, *(stored_names(workspace) if workspace.storage else ())})


def _dataset(name: str, workspace: Workspace) -> Facts:
    """One that is only in the storage is not fetched for this."""
    if not (workspace.root / "datasets" / f"{name}.parquet").is_file():
        return {"name": name, "storage": workspace.files().name}
    try:
        dataset = open_dataset(name, replace(workspace, storage=None))
    except UserError as error:
        return {"name": name, "error": str(error)}
    return {
        "name": name,
        "clips": len(dataset),
        "classes": list(dataset.classes),
        "subjects": dataset.subject_count,
        "layout": dataset.layout.name,
        "bytes": dataset.path.stat().st_size,
    }


def _search(folder: SearchFolder) -> Facts:
    try:
        facts = folder.observe().facts()
    except UserError as error:
        return {"name": folder.name, "error": str(error)}
    shown = ("name", "state", "dataset", "protocol", "seconds", "test", "run_id")
    return {key: facts[key] for key in shown}


def _models(workspace: Workspace) -> list[Facts]:
    elsewhere = [workspace.of("model", name) for name in workspace.remembered_names("model")]
    places = {p.tracking_uri: p for p in (workspace, *elsewhere) if p.has_tracking()}
    if not places:
        return []
    # Imported here, since MLflow takes seconds to load.
    from treesearch.registry.versions import described_models

    return [model for place in places.values() for model in described_models(place)]
