"""Runs the command line as a user would."""

import json
import os
import socket
import subprocess
import sys

PROGRAM = [sys.executable, "-m", "treesearch"]
# A search this small ends when its trials do, however slow the machine is.
QUICK = {
    "budget": "20m",
    "network.size": "micro",
    "network.sizes.micro": "{widths: [16, 24], strides: [2, 1], frames: 12, frames_per_token: 2,"
    " kernel: 3, depthwise: true}",
    "recipe.max_epochs": "16",
    "encoders.trials": "3",
    "structures.trials": "8",
    "nodes.trials": "3",
}


def settings(**changes):
    return [f"{key}={value}" for key, value in (QUICK | changes).items()]


def search_arguments(name, data, **changes):
    sets = [part for setting in settings(**changes) for part in ("--set", setting)]
    return ["search", "auto", "--data", data, "--name", name, *sets]


def user_environment(workspace, **more):
    """Without what pytest, CI and this process's own import of treesearch have set."""
    ours = ("MLFLOW_", "RAY_", "MPL", "PYTEST_", "XDG_", "DO_NOT_TRACK")
    kept = {k: v for k, v in os.environ.items() if k != "CI" and not k.startswith(ours)}
    return kept | {"TREESEARCH_WORKSPACE": str(workspace)} | more


def run(workspace, *arguments):
    command = [*PROGRAM, *map(str, arguments)]
    return subprocess.run(command, env=user_environment(workspace), capture_output=True, text=True)


def run_json(workspace, *arguments):
    done = run(workspace, *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
