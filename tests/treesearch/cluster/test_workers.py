"""The workers on a real Ray."""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
import torch
from bodies import SMALL, toy_clips, toy_job

from search_spaces.spec import ResourcesSection
from trainables.backbones.custom import trust
from trainables.trained import Trained
from trainables.training import Training, to_device
from treesearch.cluster.capacity import machines, worker_count, worker_needs
from treesearch.cluster.checks import without_unusable_gpus
from treesearch.cluster.connection import product_environment
from treesearch.cluster.embedded import running_ray
from treesearch.cluster.network_store import NetworkStore
from treesearch.cluster.workers import Workers
from treesearch.data.dataset import open_dataset
from treesearch.errors import TrainingFailedError, UserError, WorkersLostError
from treesearch.workspace.record import Ledger
from treesearch.workspace.storage import Storage

# Ray is told of one GPU. PyTorch finds none, and trains on the CPU.
HALF_A_GPU = ResourcesSection(workers=None, cpus=1, gpus=0.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def workers(folder):
    store = NetworkStore(Storage(str(folder)), "checkpoints")
    clips = toy_clips(count=1200)
    clips.keypoints[-1] = np.nan
    clips.subsets.update(val=clips.subsets["val"][:40], broken=np.arange(1196, 1200))
    with (
        running_ray(cpus=4, gpus=1) as scratch,
        closing(Workers(clips, store, Ledger(), HALF_A_GPU, scratch)) as pool,
    ):
        assert 0 < pool.step_seconds(toy_job(200)) < math.inf
        yield pool


def actors():
    """The training processes of the Ray that this process started."""
    family = psutil.Process().children(recursive=True)
    return {
        p
        for p in family
        if p.status() != psutil.STATUS_ZOMBIE and "Trainable" in "".join(p.cmdline())
    }


def test_two_workers_share_one_gpu(workers):
    assert workers.slots == len(actors()) == 2
    free = ray.available_resources()
    assert (free["CPU"], free.get("GPU", 0)) == (2, 0)


def test_actors_are_reused_and_each_network_is_trained_once(workers):
    before, reports = actors(), []
    jobs = [toy_job(8, recipe={"seed": seed % 5}) for seed in range(10)]
    with ThreadPoolExecutor(4) as threads:
        trained = list(
            threads.map(
                lambda j: workers.train(j, math.inf, lambda r: not reports.append(r)), jobs
            )
        )
    assert [network.key for network in trained] == [job.key for job in jobs]
    assert sum(report.progress == 1 for report in reports) == 5
    assert len(before) == workers.slots and actors() == before


def test_a_ray_that_is_running_already_is_used_and_left_running(workers):
    before = actors()
    with running_ray():
        assert actors() == before
    assert workers.train(toy_job(5), math.inf).curve[-1].steps == 5


def test_gpus_that_pytorch_cannot_use_do_not_cap_the_workers(workers, capsys):
    wanted = without_unusable_gpus(ResourcesSection(workers=64, cpus=1, gpus=None))
    assert worker_count(wanted, worker_needs(wanted, machines(), 2**32), machines()) == 4
    assert "PyTorch cannot use the GPUs" in capsys.readouterr().err


def test_workers_import_the_backbone_that_the_driver_trusts(workers, tmp_path):
    (tmp_path / "flat_net.py").write_text("from torch.nn import Flatten")
    job = toy_job(3, replace(SMALL, backbone="flat_net:Flatten"))
    with pytest.raises(UserError, match="TREESEARCH_BACKBONES"):
        workers.train(job, math.inf)
    trust("flat_net:Flatten", tmp_path)
    assert workers.train(job, math.inf).scores.features.shape == (40, 8 * 5 * 3)
    with product_environment() as environment:
        assert "flat_net.py" in [Path(path).name for path in environment["py_modules"]]


def test_a_stopped_training_leaves_nothing(workers, folder):
    job = toy_job(21)
    assert workers.train(job, math.inf, lambda report: report.progress < 0.5) is None
    assert not list(folder.rglob(f"{job.key}*"))


def test_a_damaged_file_is_trained_again(workers, folder):
    job = toy_job(9)
    first = workers.train(job, math.inf)
    path = folder / "networks" / f"{job.key}.npz"
    path.write_bytes(path.read_bytes()[:2000])
    np.testing.assert_equal(workers.train(job, math.inf).weights, first.weights)


def test_failures_say_why_and_leave_the_workers_working(workers):
    with pytest.raises(TrainingFailedError, match="loss became nan"):
        workers.train(toy_job(4, train="broken"), math.inf)
    with pytest.raises(WorkersLostError, match="starting network lost is not in the store"):
        workers.train(replace(toy_job(4), start="lost"), math.inf)
    assert workers.train(toy_job(4), math.inf).curve[-1].steps == 4


def test_a_damaged_starting_network_is_written_again(workers, folder):
    start = workers.train(toy_job(10), math.inf)
    path = folder / "networks" / f"{start.key}.npz"
    path.write_bytes(path.read_bytes()[:2000])
    assert workers.train(toy_job(6, start=start.key), math.inf).curve[-1].steps == 6
    np.testing.assert_equal(Trained.from_bytes(path.read_bytes()).weights, start.weights)


def test_a_truncated_checkpoint_is_passed_over(workers, folder):
    job, seen = toy_job(24), []
    checkpoint, kept = folder / "checkpoints" / f"{job.key}.pt", []
    whole = workers.train(job, math.inf, lambda r: r.progress == 1 or keep(checkpoint, kept))
    (folder / "networks" / f"{job.key}.npz").unlink()
    checkpoint.write_bytes(kept[-1][: len(kept[-1]) // 2])
    again = workers.train(job, math.inf, lambda report: not seen.append(report.progress))
    assert seen == [0.25, 0.5, 0.75, 1]
    np.testing.assert_equal(again.weights, whole.weights)


def keep(path, contents):
    contents.append(path.read_bytes())
    return True


@contextmanager
def memory_limited(more_bytes):
    """The kernel refuses each worker any memory beyond what it has and `more_bytes`."""
    limited, unlimited = actors(), psutil.RLIM_INFINITY
    for actor in limited:
        actor.rlimit(psutil.RLIMIT_AS, (actor.memory_info().vms + more_bytes, unlimited))
    try:
        yield
    finally:
        for actor in limited & actors():
            actor.rlimit(psutil.RLIMIT_AS, (unlimited, unlimited))


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_out_of_memory_costs_a_smaller_batch_or_the_one_training(workers):
    wide = replace(SMALL, widths=(96, 96), frames=256)
    job = toy_job(1, wide, recipe={"batch_size": 128}, groups=((0,), (1,), (2, 3)))
    with memory_limited(300 * 2**20):
        trained = workers.train(job, math.inf)
        steps = trained.curve[-1].steps
        same_clips = replace(job.recipe, steps=steps, batch_size=128 // steps)
        assert steps > 1 and trained.key == replace(job, recipe=same_clips).key
        with pytest.raises(TrainingFailedError, match="out of memory"):
            workers.train(toy_job(1, replace(SMALL, widths=(8, 40_000))), math.inf)
    assert workers.train(toy_job(7), math.inf).curve[-1].steps == 7


FAULTY_NET = """
from pathlib import Path
from torch import nn

class Net(nn.Flatten):
    def forward(self, clips):
        if self.training and not (marker := Path(__file__).with_suffix(".failed")).exists():
            marker.touch()
            raise RuntimeError("CUDA error: unspecified launch failure")
        return super().forward(clips)
"""


def test_a_fault_of_the_device_costs_only_a_new_worker(workers, tmp_path):
    (tmp_path / "faulty_net.py").write_text(FAULTY_NET)
    trust("faulty_net:Net", tmp_path)
    trained = workers.train(toy_job(3, replace(SMALL, backbone="faulty_net:Net")), math.inf)
    assert (tmp_path / "faulty_net.failed").exists() and trained.curve[-1].steps == 3
    assert workers.slots == 2


def test_a_shared_training_equals_a_lone_one_and_outlasts_a_worker(workers, capsys):
    def kill_a_worker_half_way(report):
        seen.append(report.progress)
        if seen == [0.25, 0.5]:
            next(iter(actors())).kill()
        return True

    seen, clips = [], toy_clips(count=1200)
    jobs = [toy_job(steps, recipe={"shards": 2}) for steps in (8, 40)]
    shared = [workers.train(jobs[0], math.inf)]
    assert not capsys.readouterr().err
    shared.append(workers.train(jobs[1], math.inf, kill_a_worker_half_way))
    assert "A training on 2 workers goes on with fewer" in capsys.readouterr().err
    assert seen == [0.25, 0.5, 0.75, 1]
    for job, trained in zip(jobs, shared, strict=True):
        alone = Training(job, clips, to_device(clips, torch.device("cpu")))
        alone.advance(1)
        np.testing.assert_equal(trained.weights, alone.result().weights)


def test_a_killed_worker_goes_on_from_its_checkpoint(workers):
    seen, killed = [], []

    def kill_half_way(report):
        seen.append(report.progress)
        for actor in actors() if seen == [0.25, 0.5] else ():
            actor.kill()
            killed.append(actor)
        return True

    assert workers.train(toy_job(80), math.inf, kill_half_way).curve[-1].steps == 80
    assert killed and seen == [0.25, 0.5, 0.75, 1]


def test_the_manuals_own_tuner_runs(workers, workspace, tmp_path):
    manual = Path(__file__).parents[3] / "docs" / "networks.md"
    exec(manual.read_text("utf-8").split("```python")[-1].split("```")[0], example := {})
    best = example["tune_recipe"](open_dataset("toy", workspace.root), 40, 2, str(tmp_path))
    assert best.metrics["steps"] == 40 and best.metrics["training_iteration"] == 4
    assert best.metrics["val_accuracy"] > 0.2 and 0.01 <= best.config["learning_rate"] <= 0.1
