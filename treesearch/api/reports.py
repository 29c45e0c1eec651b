"""The `report` command."""

from pathlib import Path
from typing import Any

from treesearch.api.tasks import task_type
from treesearch.workspace import Workspace
from treesearch.workspace.outputs import write_output
from treesearch.workspace.search_folder import REPORT, SearchFolder


def report(
    search: str, *, out: str | Path | None = None, workspace: str | Path | None = None
) -> dict[str, Any]:
    """The path of a search's report: in the workspace, or a copy at `out`."""
    folder = SearchFolder(Workspace.locate(workspace), search)
    record, result = folder.finished()
    path = folder.results(result.number) / REPORT
    if path.is_file():
        html = path.read_text(encoding="utf-8")
    else:
        html = task_type(record.spec["task"]).report(record, result, path.parent)
    if out or not path.is_file():
        path = write_output(out or path, html, ".html")
    return {"report": str(path)}
