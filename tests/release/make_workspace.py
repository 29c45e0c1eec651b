"""Writes `workspace.tar.xz` with the released code, which is commit 7f3da39:

    git worktree add /tmp/released 7f3da39
    PYTHONPATH=/tmp/released python tests/release/make_workspace.py

The archive holds generated clips, a workspace made of them, and what the release said of it.
"""

import csv
import json
import os
import signal
import subprocess
import sys
import tarfile
from contextlib import chdir
from pathlib import Path
from shutil import rmtree
from unittest.mock import patch

import numpy as np
from matplotlib.figure import Figure
from treesearch.study.example import write_interviews
from treesearch.synthetic import write_clips, write_table

import treesearch
from treesearch.cluster.embedded import running_ray

ARCHIVE = Path(__file__).resolve().with_name("workspace.tar.xz")
# MLflow records this path. The tests unpack the workspace elsewhere, as if it had been moved.
FOLDER = Path("/tmp/treesearch-release")
CLASSES = ("wave", "point", "kick", "shake hands", "push")
SMALL = {
    "budget": "20m",
    "network.size": "micro",
    "network.sizes.micro": "{widths: [8, 8], strides: [2, 1], frames: 8, frames_per_token: 2,"
    " kernel: 3, depthwise: true}",
    "recipe.max_epochs": 12,
    "encoders.trials": 2,
    "structures.trials": 4,
    "nodes.trials": 2,
}
SEARCHES = {
    "voted": ("auto", "actions", {"fusion.methods": "[vote]"}),
    "routed": ("auto", "actions", {"fusion.methods": "[hard]", "nodes.kind": "binary"}),
    "stacked": ("auto", "actions", {"fusion.methods": "[svm]"}),
    "study": (
        "ados",
        "interviews",
        {"encoders.voters": 1, "recipe.max_epochs": 2, "study.trials": 3, "study.nodes": "[]"},
    ),
    "stopped": (
        "auto",
        "actions",
        {"protocol": "cv5", "encoders.trials": 1, "nodes.trials": 1, "recipe.max_epochs": 40},
    ),
}


def request(name):
    preset, data, changes = SEARCHES[name]
    overrides = [f"{key}={value}" for key, value in (SMALL | changes).items()]
    return {"spec": preset, "data": data, "name": name, "overrides": overrides}


def import_thinned(name, keep, every):
    """Import some rows of generated clips, with one frame in `every`, in steps that compress."""
    folder = Path(name)
    rows = list(filter(keep, csv.DictReader((folder / "manifest.csv").read_text().splitlines())))
    for path in folder.glob("*.npy"):
        if path.name in {row["path"] for row in rows}:
            np.save(path, (np.load(path)[::every] * 32).round() / 32)
        else:
            path.unlink()
    rows = [row | ({"fps": int(row["fps"]) / every} if "fps" in row else {}) for row in rows]
    write_table(folder / "manifest.csv", [list(rows[0]), *(list(row.values()) for row in rows)])
    treesearch.import_dataset(
        "manifest", folder / "manifest.csv", name=name, layout=folder / "layout.yaml"
    )


def interrupt(asked, words):
    """Press Ctrl-C once the search has printed `words`."""
    command = [sys.executable, "-m", "treesearch", "search", asked["spec"]]
    command += ["--data", asked["data"], "--name", asked["name"]]
    command += [part for setting in asked["overrides"] for part in ("--set", setting)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        next(line for line in driver.stderr if words in line)
        driver.send_signal(signal.SIGTERM)
        driver.communicate()


def write_workspace():
    write_clips(Path("actions"), subjects=6, takes=2)
    import_thinned("actions", lambda row: row["label"] in CLASSES, every=6)
    write_interviews(Path("interviews"), participants=10)
    import_thinned("interviews", lambda row: row["scene"] == "imitation", every=5)

    *finished, stopped = SEARCHES
    with running_ray():
        for name in finished:
            treesearch.search(**request(name))
    interrupt(request(stopped), "fold 5/5, 3/4")
    for name in ("routed", "voted"):
        treesearch.promote(name, model="actions", force=True)
    treesearch.promote("stacked", model="actions", alias="stacked")
    treesearch.promote("study", model="study")

    voted = json.loads(Path("workspace/searches/voted/result-1/model/tree.json").read_text())
    assert voted["nodes"] and voted["fusion"]["head_weight"] and len(voted["encoders"]) > 1
    assert treesearch.status(stopped)["state"] == "interrupted"
    uris = {
        "voted": "models:/actions@champion",
        "routed": "models:/actions/1",
        "stacked": "models:/actions@stacked",
        "study": "models:/study@champion",
    }
    predictions = {
        name: treesearch.predict(
            uri, "manifest", f"{SEARCHES[name][1]}/manifest.csv", explain=True
        )["predictions"]
        for name, uri in uris.items()
    }
    said = {
        "requests": {name: request(name) for name in SEARCHES},
        "status": {name: treesearch.status(name) for name in SEARCHES},
        "models": uris,
        "predictions": predictions,
    }
    Path("said.json").write_text(json.dumps(said))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main():
    FOLDER.mkdir()
    os.environ["TREESEARCH_WORKSPACE"] = "workspace"
    savefig = Figure.savefig

    def thumbnail(figure, *arguments, **options):
        """The reports' pictures would be most of the archive."""
        savefig(figure, *arguments, **options | {"dpi": 8})

    with chdir(FOLDER), patch.object(Figure, "savefig", thumbnail):
        write_workspace()
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        archive.add(FOLDER, ".", filter=anonymous)
    rmtree(FOLDER)


if __name__ == "__main__":
    main()
