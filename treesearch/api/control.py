"""Stops and follows a search that runs in another process, or as a Ray Job."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from treesearch.errors import UserError
from treesearch.workspace import Where, Workspace
from treesearch.workspace.search_folder import SearchFolder

_POLL_SECONDS = 0.5
_STOP_SECONDS = 120.0
_UNDER_WAY = ("queued", "running")


def stop(search: str, *, address: str | None = None, workspace: Where = None) -> dict[str, Any]:
    """Stop a search as Ctrl-C would, and wait until it has saved. Its command resumes it.

    `address` is Ray's job server, for a job that was submitted from another workspace.
    """
    folder = SearchFolder(Workspace.locate(workspace), search)
    if under_way := folder.observe().state in _UNDER_WAY:
        folder.workspace.check_writable()
        if job := _job(folder, address):
            client, job_id = job
            client.stop_job(job_id)
            _wait_until(lambda: client.get_job_status(job_id).is_terminal(), search)
        _leave_queue(folder)
        with folder.stop_request.made():
            _wait_until(lambda: not folder.is_driven(), search)
    return folder.observe().facts() | {"stopped": under_way}


def follow(search: str, *, address: str | None = None, workspace: Where = None) -> dict[str, Any]:
    """Print a search's progress until it ends: its job's whole log, if it was submitted."""
    folder, shown = SearchFolder(Workspace.locate(workspace), search), ""
    if job := _job(folder, address):
        from treesearch.api.submission import followed

        return followed(*job, folder)
    with suppress(KeyboardInterrupt):
        while (record := folder.observe()).state in _UNDER_WAY:
            if record.progress != shown:
                print(shown := record.progress, file=sys.stderr)
            time.sleep(_POLL_SECONDS)
    return folder.observe().facts()


def _job(folder: SearchFolder, address: str | None) -> tuple[Any, str] | None:
    """The client and the id of the Ray Job that drives the search now, or soon will."""
    address = address or folder.workspace.of("job", folder.name).address
    requests = folder.files.names(folder.stored("requests"))
    if folder.observe().state not in _UNDER_WAY or not (address and requests):
        return None
    # Imported here, since Ray and PyTorch take seconds to load.
    from treesearch.api.submission import job_client

    try:
        client = job_client(address)
    except UserError as error:
        print(f"{error} Only the search's files are used.", file=sys.stderr)
        return None
    live = (job.submission_id for job in client.list_jobs() if not job.status.is_terminal())
    return next(((client, job) for job in live if f"{job}.json" in requests), None)


def _leave_queue(folder: SearchFolder) -> None:
    """A job that a cluster still starts then finds nothing to do."""
    if (record := folder.read()).state == "queued":
        folder.files.delete_folder(folder.stored("requests"))
        record.state = "interrupted"
        folder.write(record)


def _wait_until(ended: Callable[[], bool], search: str) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    while not ended():
        if time.monotonic() > deadline:
            raise UserError(
                f"The search {search} has not stopped within {_STOP_SECONDS:.0f} seconds. "
                "End its process or its Ray Job: what it has trained is kept."
            )
        time.sleep(_POLL_SECONDS)
