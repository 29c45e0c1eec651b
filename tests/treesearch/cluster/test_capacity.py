import pytest

from search_spaces.spec import ResourcesSection
from treesearch.cluster.capacity import worker_count, worker_needs
from treesearch.errors import UserError

LARGE, SMALL = 2**32, 2**20


def shared_out(wanted, machines, data_bytes=LARGE):
    wanted = ResourcesSection(**{"workers": None, "cpus": 1, "gpus": None} | wanted)
    cluster = [{"memory": 2**40} | machine for machine in machines]
    needs = worker_needs(wanted, cluster, data_bytes)
    return needs, worker_count(wanted, needs, cluster)


@pytest.mark.parametrize(
    ("wanted", "machines", "expected"),
    [
        ({}, [{"CPU": 8}, {}], ({"CPU": 1}, 8)),
        ({}, [{"CPU": 32, "GPU": 4}, {"CPU": 8}], ({"CPU": 1, "GPU": 1}, 4)),
        ({"gpus": 0.2}, [{"CPU": 32, "GPU": 3}], ({"CPU": 1, "GPU": 0.2}, 15)),
        # Ray does not add up the tenths that are left of several GPUs.
        ({"gpus": 0.3}, [{"CPU": 32, "GPU": 4}], ({"CPU": 1, "GPU": 0.3}, 12)),
        ({"gpus": 0, "workers": 3}, [{"CPU": 32, "GPU": 4}], ({"CPU": 1}, 3)),
        ({"cpus": 2}, [{"CPU": 3}, {"CPU": 3}], ({"CPU": 2}, 2)),
        ({}, [{"CPU": 64, "memory": 6 * 2**30}], ({"CPU": 1}, 6)),
    ],
)
def test_resources_are_shared_out(wanted, machines, expected):
    assert shared_out(wanted, machines) == expected


def test_networks_for_small_data_share_a_gpu():
    assert shared_out({}, [{"CPU": 32, "GPU": 2}], SMALL) == ({"CPU": 1, "GPU": 0.25}, 8)


def test_resources_that_no_one_machine_has_are_refused():
    with pytest.raises(UserError, match=r"4 CPUs and 1 GPUs on one machine.*2 CPUs and 1 GPUs"):
        shared_out({"cpus": 4}, [{"CPU": 8}, {"CPU": 2, "GPU": 1}])
