"""A search on generated clips of NTU-120's number, shape and classes, through to `promote`."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from benchmarks.command import command_line, timed
from trainables.scoring import score
from treesearch.data import actions
from treesearch.data.clips import Clip, Source
from treesearch.data.dataset import dataset_path, open_dataset
from treesearch.data.skeletons import NTU25
from treesearch.data.writer import store_dataset
from treesearch.model.preprocessing import STORED_FRAMES, prepare
from treesearch.model.tree_model import TreeModel
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder

_NAME = "scale"
_SUBJECTS, _TEST_SHARE = 106, 0.45


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks scale", description=__doc__)
    parser.add_argument("--clips", type=int, default=114_000)
    parser.add_argument("--budget", default="12m")
    parser.add_argument("--workspace", type=Path, help="Keep the search here. It must be new.")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace.locate(options.workspace or scratch)
        source = Source(
            layout=NTU25, count=options.clips, clips=_clips(options.clips), protocols={"xsub": ""}
        )
        store_dataset(dataset_path(_NAME, workspace), source, "generated", replace=False)
        result = _watched_search(workspace, options.budget)
        result["prepared_data_mb"] = options.clips * STORED_FRAMES * 2 * 25 * 3 * 2 // 2**20
        result["promote_seconds"] = timed(workspace.root, "promote", _NAME, "--model", _NAME)[1]
        result["status_seconds"] = timed(workspace.root, "status", _NAME)[1]
        return result | _model_cost(workspace)


def _clips(count: int) -> Iterator[Clip]:
    """Each class sways its joints in its own way, under as much sway that is each clip's own."""
    random = np.random.default_rng(0)
    pose = random.uniform([-0.3, -0.9, 2.8], [0.3, 0.8, 3.2], (25, 3)).astype(np.float32)
    sways = random.normal(0, 0.04, (len(actions.NTU), 25, 3)).astype(np.float32)
    for number in range(count):
        label, subject = number % len(actions.NTU), int(random.integers(_SUBJECTS))
        people = 2 if label % 5 == 0 else 1
        wave = np.sin(np.linspace(0, 5, random.integers(50, 120), dtype=np.float32))
        sway = sways[label] + 0.04 * random.standard_normal((people, 25, 3), np.float32)
        places = np.arange(people, dtype=np.float32)[:, None, None]
        side = "test" if subject < _TEST_SHARE * _SUBJECTS else "train"
        keypoints = pose + places + wave[:, None, None, None] * sway
        yield Clip(
            f"c{number}", keypoints, actions.NTU[label], f"p{subject}", splits={"xsub": side}
        )


def _watched_search(workspace: Workspace, budget: str) -> dict[str, Any]:
    arguments = ("search", "auto", "--data", _NAME, "--name", _NAME, "--budget", budget)
    folder, start = SearchFolder(workspace, _NAME), time.perf_counter()
    started, memory = None, []
    with tempfile.TemporaryFile() as output:
        search = psutil.Popen(command_line(workspace.root, *arguments), stdout=output)
        while search.poll() is None:
            if started:
                with suppress(psutil.Error):
                    family = (search, *search.children(recursive=True))
                    memory.append(sum(p.memory_full_info().pss for p in family) // 2**20)
            elif folder.exists() and "encoders" in folder.read().progress:
                started = round(time.perf_counter() - start, 1)
            with suppress(psutil.TimeoutExpired):
                search.wait(10 if started else 0.5)
        if search.returncode:
            raise subprocess.CalledProcessError(search.returncode, "treesearch search")
        output.seek(0)
        found = json.load(output)
    return {key: found[key] for key in ("budget", "test", "trees_scored", "networks_trained")} | {
        "search_seconds": round(time.perf_counter() - start, 1),
        "seconds_to_first_training": started,
        "peak_mb_of_all_processes_in_training": max(memory),
    }


def _model_cost(workspace: Workspace) -> dict[str, float]:
    """The tree's size and prediction time, as multiples of its first encoder's."""
    folder = SearchFolder(workspace, _NAME).results(1) / "model"
    model, dataset = TreeModel.load(folder), open_dataset(_NAME, workspace)
    clips = [dataset.keypoints(clip) for clip in dataset.clips[:1000]]
    if not model.encoders:
        return {"encoders": 0}
    flat = model.network(model.encoders[0])
    torch.set_num_threads(1)
    model.predict(clips[:20])
    start = time.process_time()
    score(flat, torch.from_numpy(prepare(clips, len(clips), NTU25, model.people, STORED_FRAMES)))
    middle = time.process_time()
    model.predict(clips)
    flat_bytes = sum(array.nbytes for array in model.encoders[0].weights.values())
    return {
        "encoders": len(model.encoders),
        "node_networks": len(model.nodes),
        "size_in_flat_models": round(
            sum(p.stat().st_size for p in folder.iterdir()) / flat_bytes, 1
        ),
        "time_in_flat_models": round((time.process_time() - middle) / (middle - start), 1),
    }
