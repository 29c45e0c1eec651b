"""A Ray of our own, which keeps to this machine and leaves nothing behind."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import Mock, patch

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node

from trainables.allocator import ALLOCATOR_VARIABLES
from treesearch.errors import UserError
from treesearch.workspace.environment import variables

# Ray reads its token once in a process, so every Ray started here has the same one.
_TOKEN = secrets.token_hex(32)
# Ray's sockets go under the temporary folder, and a socket's path is cut at about 100 bytes.
_LONGEST_TEMPORARY_PATH = 20
_START_ATTEMPTS = 3
# The autoscaler, the dashboard and the forwarding of logs. One machine needs none of them, and
# they take three CPU seconds to start, but `ray.init` has no switch for them.
_UNUSED_SERVICES = ("start_monitor", "start_api_server", "start_log_monitor")
_WORKER_VARIABLES = {
    # At Ray's default of 15, any other busy program would take nearly all of a worker's time.
    "RAY_worker_niceness": "0",
    # `ray.init` would wait for a spare process for each CPU, and Tune's actors use none of them.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # On a busy machine, Ray would end a process that is merely slow to start.
    "RAY_worker_register_timeout_seconds": "600",
    "RAY_agent_register_timeout_ms": "600000",
}


def head_variables(home: Path) -> dict[str, str]:
    """The environment in which a Ray head tries no outside address. Makes its files in `home`.

    Even with usage statistics off, a head asks the clouds' metadata addresses where it runs,
    unless it finds this file in its home folder.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name, this is what keeps Linux on 127.0.0.1 too.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN),
    }


@contextmanager
def running_ray(cpus: int | None = None, gpus: int | None = None) -> Iterator[Path]:
    """Start Ray, unless the program has already, and give a private folder for scratch files.

    `cpus` and `gpus` make Ray schedule as if the machine had so many.
    """
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_PATH
    with tempfile.TemporaryDirectory(
        prefix="ts-", dir=None if short else "/tmp", ignore_cleanup_errors=True
    ) as name:
        scratch = Path(name)
        if ray.is_initialized():
            yield scratch
            return
        others = set(psutil.Process().children(recursive=True))
        # `ray_constants` read its variable when it was imported.
        was_enabled, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        try:
            with (
                variables(head_variables(scratch) | ALLOCATOR_VARIABLES | _WORKER_VARIABLES),
                patch.multiple(Node, create=True, **dict.fromkeys(_UNUSED_SERVICES, Mock())),
            ):
                _start_ray(cpus or _granted_cpus(), gpus, name, others)
            yield scratch
        finally:
            _stop_ray(others)
            ray_constants.ENABLE_RAY_CLUSTER = was_enabled


def _start_ray(
    cpus: int | None, gpus: int | None, folder: str, others: set[psutil.Process]
) -> None:
    """Ray gives its own processes a fixed 30 seconds to start, which a busy machine can miss."""
    for attempts_left in reversed(range(_START_ATTEMPTS)):
        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=folder,
            )
            return
        except Exception as error:  # Ray raises no narrower kind.
            if not attempts_left:
                raise UserError(
                    f"Ray did not start in {_START_ATTEMPTS} tries: {error} If the machine is "
                    "overloaded, run the command again when it is less busy."
                ) from error
            _stop_ray(others)


def _granted_cpus() -> int | None:
    """Ray counts a container's limit, but not the cores that Slurm or taskset has granted."""
    granted = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return None if granted == os.cpu_count() else granted


def _stop_ray(others: set[psutil.Process]) -> None:
    """Ray's agents and workers outlive `ray.shutdown` by seconds, so end those that we began."""
    own = psutil.Process().children()
    ours = [
        process
        for child in own
        if child not in others and _is_ray(child)
        for process in (child, *child.children(recursive=True))
    ]
    ray.shutdown()
    for process in ours:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(ours, timeout=0.5)


def _is_ray(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return str(Path(ray.__file__).parent) in " ".join(process.cmdline())
    return False
