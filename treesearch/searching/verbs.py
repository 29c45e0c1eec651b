"""Start, resume, extend and describe searches."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from treesearch.searching.budget import Clock
from treesearch.searching.folder import SearchFolder, all_searches
from treesearch.searching.summary import describe
from treesearch.workspace import Where, Workspace

if TYPE_CHECKING:
    from treesearch.searching.request import Request
    from treesearch.searching.specs import Overrides


def search(
    spec: str | Path = "auto",
    *,
    data: str,
    name: str | None = None,
    budget: str | None = None,
    overrides: "Overrides" = (),
    address: str | None = None,
    storage: str | None = None,
    tracking_uri: str | None = None,
    dry_run: bool = False,
    workspace: Where = None,
) -> dict[str, Any]:
    """Search for the best tree on the dataset `data`.

    `spec` is a preset or a YAML file, and `overrides` holds values by dotted key. Under the name
    of an earlier search, this resumes it, or extends it if the budget is larger. A dry run only
    times some steps, and says what the budget would buy.
    """
    clock = Clock()
    # Imported here, so that the budget counts the imports and `status` does not wait for them.
    from treesearch.searching.request import Request

    flags = {"storage": storage, "tracking_uri": tracking_uri}
    request = Request.of(spec, data, name, budget, overrides, workspace, address, **flags)
    if not dry_run:
        return run(request, clock)
    task, record = request.checked()
    from treesearch.searching.driver import Driver

    return Driver(request, task, record, clock).estimate()


def run(request: "Request", clock: Clock) -> dict[str, Any]:
    from treesearch.data.sharing import publish
    from treesearch.searching.request import carried_on

    folder, (task, record) = request.folder, request.checked()
    with folder.driven():
        if folder.exists():
            record = carried_on(folder.read(), record, task.facts.folds)
            clock.add_earlier_runs(record.seconds)
        publish(task.dataset, folder.workspace)
        request.remember()
        if record.state != "finished" and request.spec.table:
            from treesearch.searching.tables import run_table

            run_table(request, task.dataset, record, run)
        elif record.state != "finished":
            from treesearch.searching.driver import Driver

            Driver(request, task, record, clock).run()
        elif folder.workspace.tracked:
            from treesearch.tracking.delivery import catch_up

            catch_up(folder, record)
    return describe(record)


def status(name: str | None = None, *, workspace: Where = None) -> dict[str, Any]:
    """Describe one search, or under `searches` all of them."""
    home = Workspace.locate(workspace)
    if name is None:
        return {"searches": [describe(folder.observe()) for folder in all_searches(home)]}
    return describe(SearchFolder(home, name).observe())
