"""Training on a CUDA device. Every test skips without one."""

import math
import socket
from dataclasses import replace

import numpy as np
import pytest
import torch
from bodies import SMALL, toy_clips, toy_job
from torch import distributed as dist

from benchmarks import step
from trainables.acceleration import compile_blocks
from trainables.backbones.custom import trust
from trainables.job import Clips
from trainables.objectives.ms2l import Ms2l
from trainables.peers import ProcessGroup
from trainables.scoring import score
from trainables.training import Training, to_device

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")

GPU = torch.device("cuda")
CLIPS = toy_clips(2)
OWN = "own_backbones:Recurrent"
JOBS = {
    **{
        mode: toy_job(150, replace(SMALL, graph=mode)) for mode in ("iam", "mirror", "mask", "off")
    },
    "joint MS²L": toy_job(150, recipe={"ms2l": Ms2l()}),
    "moving MS²L": toy_job(150, recipe={"ms2l": Ms2l(fade_share=0.2)}),
    "balanced": toy_job(150, recipe={"balanced": True}),
    "CTR-GCN": toy_job(150, replace(SMALL, backbone="ctrgcn")),
    "a user's module": toy_job(150, replace(SMALL, backbone=OWN)),
}


def begin(job, clips=CLIPS, start=None):
    trust(OWN)
    return Training(job, clips, to_device(clips, GPU), start)


def finish(training):
    training.advance(1.0)
    training.validate()
    return training.result()


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_it_learns_and_scores_as_a_cpu_does(job):
    training = begin(job)
    trained = finish(training)
    assert trained.curve[-1].val_accuracy > 0.9
    clips = torch.from_numpy(CLIPS.keypoints[CLIPS.subsets["val"]])
    on_cpu = score(training.network.cpu(), clips)
    np.testing.assert_allclose(trained.scores.logits, on_cpu.logits, atol=1e-3)


@pytest.mark.parametrize("name", ["iam", "moving MS²L", "CTR-GCN"])
def test_a_cuda_graph_trains_as_python_does(name, monkeypatch):
    """Each step must get its own batch, random draws, rates and loss weights."""

    def losses():
        training = begin(replace(JOBS[name], recipe=replace(JOBS[name].recipe, steps=20)))
        for _ in range(10):
            training.advance(0.0)
        return [report.train_loss for report in training.curve]

    captured = losses()
    monkeypatch.setattr("trainables.training.can_capture", lambda network: False)
    np.testing.assert_allclose(captured, losses(), rtol=0.02)


def test_a_step_that_cannot_be_captured_still_learns():
    def wait_for_the_gpu(layer, inputs, outputs):
        outputs.sum().item()

    training = begin(JOBS["iam"])
    training.network.head.register_forward_hook(wait_for_the_gpu)
    with pytest.warns(UserWarning, match="without a CUDA graph"):
        assert finish(training).curve[-1].val_accuracy > 0.9


def test_a_node_learns_on_a_pretrained_trunk():
    start = finish(begin(toy_job(60, groups=(), recipe={"ms2l": Ms2l()})))
    node = finish(begin(toy_job(150, start=start.key, shared_blocks=1), start=start))
    assert node.curve[-1].val_accuracy > 0.8


def test_a_restored_training_ends_near_an_unbroken_one():
    """A GPU adds in no fixed order, so the two are not equal bit for bit."""
    first, second = begin(JOBS["joint MS²L"]), begin(JOBS["joint MS²L"])
    first.advance(0.9)
    second.restore(first.checkpoint())
    np.testing.assert_allclose(finish(second).scores.logits, finish(first).scores.logits, atol=0.1)


def test_a_shared_training_learns_over_nccl(monkeypatch):
    """In a group of one, since NCCL wants a GPU for each. Like Ray's, the store is Python's."""

    class Store(dist.Store):
        def set(self, key, value):
            kept[key] = value

        def get(self, key):
            return kept[key]

        def check(self, keys):
            return all(key in kept for key in keys)

        def wait(self, keys, timeout=None):
            assert self.check(keys)

    kept = {}
    for library in ("GLOO", "NCCL"):
        monkeypatch.setenv(f"{library}_SOCKET_IFNAME", socket.if_indextoname(1))
    peers = ProcessGroup(Store(), 0, 1, nccl=True)
    training = Training(
        toy_job(100, recipe={"shards": 2}), CLIPS, to_device(CLIPS, GPU), None, peers
    )
    assert finish(training).curve[-1].val_accuracy > 0.9
    peers.leave()


def test_compiled_blocks_learn():
    training = begin(JOBS["iam"])
    compile_blocks(training.network)
    with torch._dynamo.config.patch(suppress_errors=False):
        assert finish(training).curve[-1].val_accuracy > 0.9


@pytest.mark.parametrize("graph", ["iam", "mirror"])
def test_scoring_takes_no_more_memory_than_training_at_the_papers_size(graph):
    rows = np.arange(256)
    keypoints = np.random.default_rng(0).normal(size=(256, 64, 2, 25, 3)).astype(np.float16)
    clips = Clips(
        skeleton=step.CASES["paper"].skeleton,
        keypoints=keypoints,
        labels=rows % 4,
        subsets={"train": rows, "val": rows},
    )
    training = begin(toy_job(2, replace(step.PAPER, graph=graph), {"batch_size": 64}), clips)
    peaks = []
    for work in (lambda: training.advance(1.0), training.validate):
        torch.cuda.reset_peak_memory_stats()
        work()
        peaks.append(torch.cuda.max_memory_allocated())
    print(f"Peak GB in training and scoring: {peaks[0] / 2**30:.1f}, {peaks[1] / 2**30:.1f}")
    assert peaks[1] <= peaks[0]


def test_the_step_benchmark_runs():
    print(figures := step.run(["--cases", "paper", "auto"]))
    assert figures["device"] == torch.cuda.get_device_name() and math.isfinite(figures["ratio"])
