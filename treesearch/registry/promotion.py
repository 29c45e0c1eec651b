"""`promote` and `rollback`. They load MLflow late, so that the package's check starts first."""

import re
from contextlib import closing
from pathlib import Path
from typing import Any

from treesearch.errors import UserError
from treesearch.registry.reproduction import Reproduction
from treesearch.workspace import Workspace, checked_name
from treesearch.workspace.search_folder import SearchFolder

_ALIAS = re.compile(r"(?!latest$|v\d+$)[\w-]{1,100}", re.ASCII | re.IGNORECASE)


def promote(
    search: str,
    *,
    model: str,
    alias: str = "champion",
    force: bool = False,
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """Register the search's tree as a version of `model`, and point `alias` at it.

    Without `force`, the alias leaves its holder only for a tree with a validation score, by its
    search's metric, that is no worse on the same clips.
    """
    _check_names(model, alias)
    home = Workspace.locate(workspace)
    folder = SearchFolder(home, search)
    folder.workspace.check_writable()
    with closing(Reproduction()) as reproduction:
        from treesearch.registry.aliases import move_to_search

        promoted = move_to_search(folder, model, alias, force, reproduction)
    home.forget("model", model)
    if (server := folder.workspace.tracking_server) != home.tracking_server:
        home.remember("model", model, tracking_uri=server)
    return promoted


def rollback(
    model: str, *, alias: str = "champion", workspace: str | Path | None = None
) -> dict[str, Any]:
    """Give `alias` back to the version that held it before."""
    from treesearch.registry.aliases import move_back

    _check_names(model, alias)
    home = Workspace.locate(workspace).of("model", model)
    home.check_writable()
    return move_back(home, model, alias)


def _check_names(model: str, alias: str) -> None:
    checked_name(model, "model")
    if not _ALIAS.fullmatch(alias):
        raise UserError(
            f"--alias {alias!r}: use letters, digits, '_' and '-', but not `latest` or `v1`."
        )
