"""Environment variables that keep the libraries off the network and out of the home folder."""

import getpass
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

_PRIVATE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # It would write the names of the user's variables into each registered model.
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    # MLflow's own 7 retries take 4 minutes a call. A search repeats what has failed.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would send the whole current folder to its workers.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


def keep_libraries_private() -> None:
    """The libraries read these when they are imported. A user's own values win."""
    for name, value in _PRIVATE.items():
        os.environ.setdefault(name, value)
    if "MPLCONFIGDIR" not in os.environ:
        cache = Path(tempfile.gettempdir()) / f"treesearch-{_user()}"
        cache.mkdir(mode=0o700, exist_ok=True)
        # Matplotlib obeys the settings in this folder, so it must not be someone else's.
        if not hasattr(os, "getuid") or cache.lstat().st_uid == os.getuid():
            os.environ["MPLCONFIGDIR"] = str(cache)


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _user() -> str:
    return str(os.getuid()) if hasattr(os, "getuid") else getpass.getuser()
