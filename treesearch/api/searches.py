"""Start, resume, extend and describe searches."""

from typing import TYPE_CHECKING, Any

from treesearch.api.tasks import task_type
from treesearch.errors import UserError
from treesearch.search.budget import Clock
from treesearch.workspace import Where, Workspace
from treesearch.workspace.search_folder import SearchFolder, all_searches

if TYPE_CHECKING:
    from search_spaces.loader import Overrides, SpecSource
    from treesearch.search.search_request import SearchRequest

_MOST_GPUS = 100_000


def search(
    # In quotes, since `inspect.signature` would look for these names.
    spec: "SpecSource" = "auto",  # noqa: UP037
    *,
    data: str,
    name: str | None = None,
    budget: str | None = None,
    overrides: "Overrides" = (),  # noqa: UP037
    address: str | None = None,
    storage: str | None = None,
    tracking_uri: str | None = None,
    dry_run: bool = False,
    gpus: int | None = None,
    workspace: Where = None,
) -> dict[str, Any]:
    """Search for the best tree on the dataset `data`.

    `spec` is a preset, a YAML file or a dict, and `overrides` holds values by dotted key. Under
    the name of an earlier search, this resumes it, or extends it if the budget is larger. A dry
    run only says what the budget would buy, on the workers at hand or on so many `gpus`.
    """
    clock = Clock()
    if gpus is not None and not (dry_run and 1 <= gpus <= _MOST_GPUS):
        raise UserError(f"--gpus takes 1 to {_MOST_GPUS:,}, and only plans: add --dry-run.")
    # Imported here, so that the budget counts the imports and `status` does not wait for them.
    from treesearch.search.search_request import SearchRequest

    flags = {"storage": storage, "tracking_uri": tracking_uri}
    request = SearchRequest.of(spec, data, name, budget, overrides, workspace, address, **flags)
    if not dry_run:
        return run(request, clock)
    task, record = request.checked(task_type(request.spec.task))
    from treesearch.search.driver import Driver

    return Driver(request, task, record, clock).estimate(gpus)


def run(request: SearchRequest, clock: Clock) -> dict[str, Any]:
    from treesearch.data.sharing import publish
    from treesearch.search.search_request import carried_on

    folder, (task, record) = request.folder, request.checked(task_type(request.spec.task))
    with folder.driven():
        if folder.exists():
            record = carried_on(folder.read(), record, task.facts.folds)
            clock.add_earlier_runs(record.seconds)
        publish(task.dataset, folder.workspace)
        request.remember()
        if record.state != "finished" and request.spec.table:
            from treesearch.examples.paper_tables import run_table

            run_table(request, task, record, run)
        elif record.state != "finished":
            from treesearch.search.driver import Driver

            Driver(request, task, record, clock).run()
        elif folder.workspace.tracked:
            from treesearch.tracking.delivery import catch_up

            catch_up(folder, record)
    return record.facts()


def status(name: str | None = None, *, workspace: Where = None) -> dict[str, Any]:
    """Describe one search, or under `searches` all of them."""
    home = Workspace.locate(workspace)
    if name is None:
        return {"searches": [folder.observe().facts() for folder in all_searches(home)]}
    return SearchFolder(home, name).observe().facts()
