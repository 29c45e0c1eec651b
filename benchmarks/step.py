"""Clips a second in a training step, beside ST-GCN. Needs only PyTorch and NumPy."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.sides import OWN_PYTHON, PEERS_PYTHON, median_seconds, run_module
from benchmarks.stgcn import PlainNetwork, mmaction_network
from trainables.acceleration import half_precision
from trainables.allocator import ALLOCATOR_VARIABLES
from trainables.graph import Skeleton
from trainables.job import Clips, Job, Recipe
from trainables.network import Architecture
from trainables.objectives.ms2l import Ms2l
from trainables.training import Training, to_device

PAPER = Architecture(
    widths=(64, 64, 64, 64, 128, 128, 128, 256, 256, 256),
    strides=(1, 1, 1, 1, 2, 1, 1, 2, 1, 1),
    frames=64,
)
TINY = Architecture(
    widths=(32, 48, 64),
    strides=(1, 2, 1),
    frames=24,
    frames_per_token=3,
    kernel=5,
    depthwise=True,
    streams=("joint", "pose", "bone", "velocity"),
    pooling="halves",
)
_BATCH, _CLASSES, _JOINTS, _CLIPS = 16, 60, 25, 256
# As long as a real training at the paper's size, since a GPU compiles only for a long one.
_PLANNED_STEPS = 100_000
_SECONDS_A_CASE = 2.0
_PEER_NAMES = {"mmaction": "MMAction2's ST-GCN", "plain": "a plainly written ST-GCN"}


@dataclass(frozen=True, slots=True)
class Case:
    architecture: Architecture
    people: int = 2
    ms2l: Ms2l | None = None

    @property
    def has_peer(self) -> bool:
        return self.architecture == PAPER and not self.ms2l

    @property
    def skeleton(self) -> Skeleton:
        """The graph is held as a dense matrix, so its bones do not change the work."""
        bones = tuple((joint, joint + 1) for joint in range(_JOINTS - 1))
        return Skeleton(
            joints=_JOINTS, bones=bones, mirror=(), center=0, dimensions=3, people=self.people
        )


CASES = {
    "paper": Case(PAPER),
    "one_person": Case(PAPER, people=1),
    "ms2l": Case(PAPER, ms2l=Ms2l()),
    "auto": Case(TINY),
}


def run(arguments: list[str]) -> dict[str, Any]:
    """`ratio` is that of the first case with a peer."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks step", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--plain", action="store_true", help="Even if MMAction2 is installed.")
    options = parser.parse_args(arguments)
    on_gpu = torch.cuda.is_available()
    peer = "plain" if options.plain or on_gpu or not PEERS_PYTHON.exists() else "mmaction"

    def speeds(side: str, names: list[str]) -> dict[str, float]:
        python = PEERS_PYTHON if side == "mmaction" else OWN_PYTHON
        words = (side, options.threads, *names)
        return run_module(python, "step", *words, variables=ALLOCATOR_VARIABLES) if names else {}

    ours = speeds("product", options.cases)
    theirs = speeds(peer, [name for name in options.cases if CASES[name].has_peer])
    cases = {name: {"product": round(speed, 2)} for name, speed in ours.items()}
    for name, speed in theirs.items():
        cases[name] |= {"peer": round(speed, 2), "ratio": round(ours[name] / speed, 2)}
    return {
        "peer": _PEER_NAMES[peer],
        "device": torch.cuda.get_device_name() if on_gpu else f"CPU, {options.threads} threads",
        "clips_per_second": cases,
        "ratio": next((cases[name]["ratio"] for name in theirs), None),
    }


def clips_per_second(side: str, case: Case) -> float:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # The host waits for a GPU only at the end of a run of steps, as in a training.
    steps = 20 if device.type == "cuda" else 1
    work = (
        product_steps(case, device, steps)
        if side == "product"
        else _peer(side, case, device, steps)
    )
    return _BATCH * steps / median_seconds(work, _SECONDS_A_CASE)


def _keypoints(case: Case) -> np.ndarray:
    shape = (_CLIPS, PAPER.frames, case.people, _JOINTS, 3)
    return np.random.default_rng(0).normal(size=shape).astype(np.float16)


def product_steps(case: Case, device: torch.device, steps: int) -> Callable[[], object]:
    """The search's own loop: drawing a batch, augmentation, the passes, Muon and AdamW."""
    rows = np.arange(_CLIPS)
    clips = Clips(
        skeleton=case.skeleton,
        keypoints=_keypoints(case),
        labels=rows % _CLASSES,
        subsets={"all": rows},
    )
    job = Job(
        architecture=case.architecture,
        recipe=Recipe(steps=_PLANNED_STEPS, batch_size=_BATCH, ms2l=case.ms2l),
        groups=tuple((label,) for label in range(_CLASSES)),
        train="all",
        score="all",
    )
    training, ends = Training(job, clips, to_device(clips, device)), count(steps, steps)
    return lambda: training.advance(next(ends) / _PLANNED_STEPS)


def _peer(side: str, case: Case, device: torch.device, steps: int) -> Callable[[], object]:
    """The passes and SGD, on a batch that lies ready, in the product's precision."""
    network = (
        mmaction_network(_CLASSES)
        if side == "mmaction"
        else PlainNetwork(case.skeleton, case.architecture, _CLASSES)
    ).to(device)
    torch.backends.cudnn.benchmark = True
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9, weight_decay=5e-4)
    batch = torch.from_numpy(_keypoints(case)[:_BATCH]).transpose(1, 2).float().to(device)
    labels = torch.arange(_BATCH, device=device)

    def work() -> float:
        for _ in range(steps):
            with half_precision(device):
                loss = functional.cross_entropy(network(batch), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    return work


if __name__ == "__main__":
    side, threads, *names = sys.argv[1:]
    # First, so that the threads inherit it.
    torch.set_flush_denormal(True)
    torch.set_num_threads(int(threads))
    print(json.dumps({name: clips_per_second(side, CASES[name]) for name in names}))
