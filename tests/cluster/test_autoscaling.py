"""Ray's autoscaler, with its fake provider."""

import math
import time
from contextlib import closing

import ray
from bodies import toy_clips, toy_job
from fake_cloud import IDLE_SECONDS, autoscaled_cluster
from ray._private import ray_constants

from search_spaces.spec import ResourcesSection
from treesearch.cluster import autoscaling
from treesearch.cluster.capacity import machines
from treesearch.cluster.checks import check_machines
from treesearch.cluster.connection import connected_ray
from treesearch.cluster.network_store import NetworkStore
from treesearch.cluster.workers import Workers
from treesearch.workspace.environment import variables
from treesearch.workspace.record import Ledger
from treesearch.workspace.storage import Storage

LARGE = 2**32


def gpus():
    return sum(machine.get("GPU", 0) for machine in machines())


def await_gpus(count):
    deadline = time.monotonic() + 180
    while gpus() != count and time.monotonic() < deadline:
        time.sleep(0.3)
    assert gpus() == count


def test_a_cluster_grows_from_zero_and_shrinks_to_what_is_kept(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", False)
    monkeypatch.setattr(autoscaling, "_MOST_UNMET", 4)
    # PyTorch finds none of the GPUs, and trains on the CPU.
    monkeypatch.setattr("treesearch.cluster.workers.without_unusable_gpus", lambda same: same)
    wanted = ResourcesSection(workers=None, cpus=1, gpus=None)
    store = NetworkStore(Storage(str(tmp_path)), "checkpoints")
    with (
        autoscaled_cluster(1, {"CPU": 1, "GPU": 1}, most=2) as (address, settings),
        variables(settings),
        connected_ray(address) as scratch,
    ):
        with autoscaling.grown(wanted.model_copy(update={"cpus": 2}), LARGE, math.inf):
            assert len(machines()) == 1
        with autoscaling.grown(wanted, LARGE, math.inf):
            time.sleep(2 * IDLE_SECONDS)
            check_machines(store.files, store.checkpoints)
            assert gpus() == 2
            workers = Workers(toy_clips(), store, Ledger(), wanted, scratch)
        with closing(workers):
            assert workers.slots == gpus() == 2 and "GPU" in workers.needs
            workers.step_seconds(toy_job())
            workers.keep_only(1)
            await_gpus(1)
            assert workers.train(toy_job(4), math.inf).curve[-1].steps == 4
            assert sum(not node["Alive"] for node in ray.nodes()) == 1
        await_gpus(0)
    assert "Traceback" not in "".join(capfd.readouterr())
