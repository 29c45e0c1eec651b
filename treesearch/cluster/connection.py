"""A connection to a user's own Ray cluster."""

import logging
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray

from trainables.allocator import ALLOCATOR_VARIABLES
from trainables.backbones.custom import imported_sources
from treesearch.cluster.embedded import running_ray
from treesearch.errors import UserError

TOKEN_ADVICE = (
    "Give the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token, or set "
    "RAY_AUTH_MODE=disabled if the cluster has none."
)
_PACKAGES = ("treesearch", "search_spaces", "trainables", "dashboards")
_OWN_FILES = ("**/*.py", "presets/*.yaml", "attribute_tables/*.csv", "templates/*")
_INSTALLED = ("site-packages", "dist-packages")
_CONNECT_SECONDS = 5


@contextmanager
def product_environment(variables: dict[str, str] | None = None) -> Iterator[dict[str, Any]]:
    """A runtime environment with a copy of the product's own files, the Python files of the
    user's backbone unless it is installed, and no other."""
    files: dict[Path, Path] = {}
    for name in _PACKAGES:
        package = Path(str(import_module(name).__file__)).parent
        paths = (path for pattern in _OWN_FILES for path in package.glob(pattern))
        files |= {path.relative_to(package.parent): path for path in paths}
    for code in imported_sources():
        if code.folder.name not in _INSTALLED:
            files |= {file: code.folder / file for file in code.files}
    with tempfile.TemporaryDirectory(prefix="ts-code-") as scratch:
        for relative, path in files.items():
            Path(scratch, relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, Path(scratch, relative))
        yield {
            "py_modules": sorted(map(str, Path(scratch).iterdir())),
            "env_vars": ALLOCATOR_VARIABLES | (variables or {}),
        }


@contextmanager
def connected_ray(address: str | None) -> Iterator[Path]:
    """Use the cluster at `address`, or a Ray of our own, and give a folder for scratch files."""
    if not address or ray.is_initialized():
        with running_ray() as scratch:
            yield scratch
        return
    _connect(address)
    try:
        with tempfile.TemporaryDirectory(prefix="ts-", ignore_cleanup_errors=True) as name:
            yield Path(name)
    finally:
        ray.shutdown()


def check_listening(address: str, example: str) -> None:
    """Ray itself would try for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        socket.create_connection((parts.hostname or "", port), _CONNECT_SECONDS).close()
    except KeyError, ValueError:
        raise UserError(f"--address {address}: give a host and a port, as in {example}.") from None
    except OSError as error:
        raise UserError(f"No Ray cluster answers at {address} ({error}). Is it running?") from None


def _connect(address: str) -> None:
    if "://" in address:
        raise UserError(
            f"--address {address}: `search` runs on a machine of the cluster, with `auto` or "
            "HEAD:6379. From elsewhere, use `treesearch submit --address http://HEAD:8265`."
        )
    if address != "auto":
        check_listening(address, "head:6379")
    # A Ray Job has been given its environment already.
    in_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    try:
        with nullcontext() if in_job else product_environment() as code:
            ray.init(address, runtime_env=code, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        advice = TOKEN_ADVICE if "auth" in repr(error).lower() else ""
        raise UserError(f"Ray at {address} cannot be used: {error} {advice}") from error
