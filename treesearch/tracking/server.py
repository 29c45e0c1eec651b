"""The MLflow UI on a workspace, on this machine only."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from treesearch.errors import UserError
from treesearch.tracking.client import open_client
from treesearch.tracking.delivery import catch_up_unless_deleted
from treesearch.tracking.views import LEADERBOARD, view_path
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import all_searches

_HOST = "127.0.0.1"
_START_SECONDS = 120


@contextmanager
def ui(*, port: int = 5000, workspace: str | Path | None = None) -> Iterator[str]:
    """Serve the MLflow UI for the length of a `with` block, and give the address of the runs."""
    home = Workspace.locate(workspace)
    if not (searches := all_searches(home)) and not home.tracking.is_dir():
        raise UserError(f"{home.root} has no searches yet. Run one, or give --workspace.")
    client, experiment = open_client(home)
    for folder in searches:
        if folder.workspace.tracking_uri == home.tracking_uri and home.is_writable():
            catch_up_unless_deleted(folder, client, experiment)
    # Without the workflow type, a server opens on its pages for language models.
    page = f"/{view_path(experiment, LEADERBOARD)}&workflowType=machine_learning"
    if home.tracking_uri.startswith("http"):
        yield home.shown_tracking_uri + page
        return
    _check_free(port)
    command = [sys.executable, "-m", "uvicorn", "treesearch.tracking.ui_app:app"]
    command += ["--host", _HOST, "--port", str(port), "--no-access-log"]
    # What `mlflow server` would tell its workers.
    settings = {
        "_MLFLOW_SERVER_FILE_STORE": client.tracking_uri,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": home.artifacts_uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with tempfile.TemporaryDirectory(prefix="ts-ui-") as scratch:
        log = Path(scratch) / "ui.log"
        with log.open("w") as output:
            server = psutil.Popen(
                command,
                cwd=scratch,
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        try:
            _wait_until_up(server, port, log)
            yield f"http://{_HOST}:{port}{page}"
        finally:
            _stop(server)


def _check_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used ({error}). Give another --port.") from None


def _wait_until_up(server: psutil.Popen, port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((_HOST, port), timeout=1):
            return
        time.sleep(0.2)
    cause = log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise UserError(f"The MLflow server did not start. {cause}")


def _stop(server: psutil.Popen) -> None:
    family: list[psutil.Process] = [server]
    with suppress(psutil.NoSuchProcess):
        family += server.children(recursive=True)
    for signal_to in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with suppress(psutil.NoSuchProcess):
                signal_to(process)
        _, family = psutil.wait_procs(family, timeout=3)
