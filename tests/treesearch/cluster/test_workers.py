"""The workers on a real Ray."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
import pytest
from bodies import toy_clips, toy_job

from search_spaces.spec import ResourcesSection
from treesearch.cluster.embedded import running_ray
from treesearch.cluster.store import NetworkStore
from treesearch.cluster.tuner import WorkersLostError
from treesearch.cluster.workers import TrainingFailedError, Workers, share_out
from treesearch.errors import UserError
from treesearch.searching.record import Ledger

DEFAULT = ResourcesSection(workers=None, cpus=1, gpus=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def workers(folder):
    store = NetworkStore.create(folder / "networks", folder / "checkpoints")
    clips = toy_clips(count=120)
    clips.keypoints[-1] = np.nan
    clips.subsets.update(val=clips.subsets["val"][:-1], broken=np.arange(116, 120))
    two = DEFAULT.model_copy(update={"workers": 2})
    with running_ray() as scratch, closing(Workers(clips, store, Ledger(), two, scratch)) as pool:
        assert 0 < pool.step_seconds(toy_job(200)) < math.inf
        yield pool


def actors():
    """The training processes of the Ray that this process started."""
    family = psutil.Process().children(recursive=True)
    return {
        p
        for p in family
        if p.status() != psutil.STATUS_ZOMBIE and "ray::ResourceTrainable" in "".join(p.cmdline())
    }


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


@pytest.mark.parametrize(
    ("wanted", "cluster", "expected"),
    [
        ({}, {"CPU": 8}, ({"CPU": 1}, 8)),
        ({}, {"CPU": 32, "GPU": 4}, ({"CPU": 1, "GPU": 1}, 4)),
        ({"gpus": 0.2}, {"CPU": 32, "GPU": 3}, ({"CPU": 1, "GPU": 0.2}, 15)),
        ({"gpus": 0, "workers": 3}, {"CPU": 32, "GPU": 4}, ({"CPU": 1}, 3)),
        ({}, {"CPU": 64, "memory": 6 * 2**30}, ({"CPU": 1}, 6)),
    ],
)
def test_resources_are_shared_out(wanted, cluster, expected):
    assert share_out(DEFAULT.model_copy(update=wanted), {"memory": 2**40} | cluster) == expected


def test_resources_that_are_not_there_are_refused():
    with pytest.raises(UserError, match="1 GPUs, but Ray has 4 and 0"):
        share_out(DEFAULT.model_copy(update={"gpus": 1}), {"CPU": 4})
