"""Frees the files that no search needs. A registered model carries its own, and needs none."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from treesearch.cluster.network_store import FILED, NETWORKS
from treesearch.errors import UserError
from treesearch.workspace import Where, Workspace
from treesearch.workspace.search_folder import SearchFolder, all_searches
from treesearch.workspace.storage import PARTIAL

Facts = dict[str, Any]


def clean(
    *,
    finished: bool = False,
    dry_run: bool = False,
    confirm: Callable[[Facts], bool] = lambda plan: True,
    workspace: Where = None,
) -> Facts:
    """Remove networks that no search has used, and finished searches' checkpoints.

    With `finished`, the networks of finished searches go too: only extending them needs those.
    `confirm` is shown the files before any is removed.
    """
    home = Workspace.locate(workspace)
    storages = [home.storage, None, *(f.workspace.storage for f in all_searches(home))]
    places = [replace(home, storage=storage) for storage in dict.fromkeys(storages)]
    unneeded = [(place.files(), _unneeded(place, finished)) for place in places]
    files = [
        {"path": f"{storage.name}/{path}", "bytes": size}
        for storage, sizes in unneeded
        for path, size in sizes.items()
    ]
    total = sum(size for _, sizes in unneeded for size in sizes.values())
    plan = {"files": files, "bytes": total, "removed": False}
    if dry_run or not files or not confirm(plan):
        return plan
    for place, (storage, sizes) in zip(places, unneeded, strict=True):
        # A search may have started while the user was asked.
        for path in sizes.keys() & _unneeded(place, finished).keys():
            storage.delete(path)
    return plan | {"removed": True}


def _unneeded(place: Workspace, finished: bool) -> dict[str, int]:
    files, needed, unneeded = place.files(), set[str](), {}
    for name in files.names("searches"):
        if name.startswith(".") or not (folder := SearchFolder.at(place, name)).exists():
            continue
        record, checkpoints = folder.observe(), files.sizes(folder.checkpoints)
        if record.state == "running":
            raise UserError(f"The search {name} is running. Clean up once it has ended.")
        over = record.state == "finished"
        needed.update(() if over and finished else record.ledger.keys.values())
        for file, size in checkpoints.items():
            path = f"{folder.checkpoints}/{file}"
            if over or file.endswith(PARTIAL):
                unneeded[path] = size
            elif file.endswith(FILED):
                needed.add((files.read(path) or b"").decode())
    return unneeded | {
        f"{NETWORKS}/{file}": size
        for file, size in files.sizes(NETWORKS).items()
        if file.endswith((".npz", PARTIAL)) and file.removesuffix(".npz") not in needed
    }
