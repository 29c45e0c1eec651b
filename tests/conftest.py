import csv
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
import watcher
from commands import PROGRAM, search_arguments, user_environment
from hypothesis import settings

import treesearch
from treesearch.examples.generated_actions import write_clips
from treesearch.workspace import Workspace

# The tests' networks are too small to share out.
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

AWKWARD_NAMES = {
    "wave": "<script>alert(1)</script>",
    "point": "a|b, (c) + 'd' [red]$x_$",
    "pat": "抱っこ",
}


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A folder of generated clips, some of whose classes have awkward names."""
    folder = tmp_path_factory.mktemp("private-recordings")
    write_clips(folder, subjects=6, takes=2)
    for table in (folder / "manifest.csv", folder / "attributes.csv"):
        rows = list(csv.reader(table.read_text().splitlines()))
        with table.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([AWKWARD_NAMES.get(c, c) for c in row] for row in rows)
    return folder


@pytest.fixture(scope="session")
def workspace(tmp_path_factory, generated):
    """A workspace with the generated clips as the dataset `toy`."""
    root = tmp_path_factory.mktemp("work space")
    manifest, layout = generated / "manifest.csv", generated / "layout.yaml"
    treesearch.import_dataset("manifest", manifest, name="toy", layout=layout, workspace=root)
    return Workspace.locate(root)


@dataclass
class Searched:
    facts: dict
    arguments: list
    stderr: str
    home: Path
    current_folder: Path
    watched: dict | None


@pytest.fixture(scope="session")
def searched(tmp_path_factory, workspace, generated):
    """The search `first`, run by the command line, and watched where that is possible."""
    home, current, notes = (tmp_path_factory.mktemp(name) for name in ("home", "current", "notes"))
    arguments = search_arguments("first", "toy", attributes=generated / "attributes.csv")
    command = [*PROGRAM, *arguments, "--json"]
    report = notes / "watched.json"
    watched = watcher.isolated([sys.executable, watcher.__file__, report, *command])
    environment = user_environment(workspace.root, HOME=str(home))
    done = subprocess.run(
        watched or command, env=environment, cwd=current, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(report.read_text()) if watched else None
    return Searched(json.loads(done.stdout), arguments, done.stderr, home, current, seen)


@pytest.fixture(scope="session")
def weaker(workspace, searched):
    """The search `weaker`, run through the Python API, whose one network has hardly trained."""
    from commands import settings

    few = {"encoders.trials": 1, "recipe.max_epochs": 1, "nodes.trials": 0}
    return treesearch.search(
        data="toy", name="weaker", overrides=settings(**few), workspace=workspace.root
    )


@pytest.fixture(scope="session")
def promoted(workspace, searched):
    return treesearch.promote("first", model="actions", workspace=workspace.root)
