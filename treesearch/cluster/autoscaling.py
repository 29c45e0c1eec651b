"""Tells Ray's autoscaler, of version 2, how many workers a search wants.

The demand is placement groups. They end with the driver, and the autoscaler meets as many as it
may. `request_resources` would outlive a killed driver, and is ignored unless all of it fits.
"""

import math
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated import autoscaler_pb2
from ray.experimental.internal_kv import internal_kv_get_gcs_client
from ray.util import placement_group, placement_group_table, remove_placement_group
from ray.util.placement_group import PlacementGroup

from search_spaces.spec import ResourcesSection
from treesearch.cluster.capacity import Resources, machines, needs_of, worker_count
from treesearch.errors import UserError

DEMAND = "treesearch-demand-"
"""Begins the names of these placement groups."""
LONGEST_WITHOUT_MACHINES = 900.0
NO_MACHINE = "The cluster has had no machine for a worker in 15 minutes."
_MOST_UNMET = 256
_POLL_SECONDS = 1.0


class Demand:
    """Asks for room for workers that each need so much."""

    def __init__(self, needs: Resources) -> None:
        self._needs, self._lock = dict(needs), threading.RLock()
        self._groups: list[PlacementGroup] = []

    def hold(self, count: int) -> None:
        """Ask for room for so many workers, and keep what is given."""
        with self._lock:
            while len(self._groups) > count:
                remove_placement_group(self._groups.pop())
            while len(self._groups) < count:
                name = DEMAND + secrets.token_hex(8)
                self._groups.append(placement_group([self._needs], name=name))

    def signal(self, count: int) -> None:
        """Ask for room for so many more workers, and leave what is given to the workers."""
        with self._lock:
            given = any(placement_group_table(g)["state"] == "CREATED" for g in self._groups)
            self.hold(0 if given else min(count, _MOST_UNMET))

    def close(self) -> None:
        self.hold(0)


def is_autoscaled() -> bool:
    """Ray says that of no cluster, but an autoscaler gives the head an instance's id too."""
    return is_autoscaler_v2(fetch_from_server=True) and any(
        node.instance_id for node in _status().cluster_resource_state.node_states
    )


@contextmanager
def grown(wanted: ResourcesSection, data_bytes: int, patience: float) -> Iterator[None]:
    """Bring an autoscaled cluster to `wanted.workers`, or else to its greatest size, with GPUs if
    it can have any. After the first machine, the others are awaited for `patience` seconds.

    The machines are held until the block ends, or the autoscaler would take them back as idle.
    """
    if is_autoscaled():
        print("Asking the cluster's autoscaler for machines.", file=sys.stderr)
        for with_gpus in (True, False) if wanted.gpus is None else (True,):
            needs = needs_of(wanted, data_bytes, with_gpus)
            with closing(Demand(needs)) as demand:
                if count := _workers_given(wanted, needs, demand, patience):
                    demand.hold(count)
                    yield
                    return
    yield


def _workers_given(
    wanted: ResourcesSection, needs: Resources, demand: Demand, patience: float
) -> int:
    """0 if the cluster can have no machine for such a worker."""
    most, count = wanted.workers or math.inf, 0
    deadline = time.monotonic() + LONGEST_WITHOUT_MACHINES
    while True:
        # In this order, a machine that has just stopped pending is counted.
        exhausted = _is_exhausted(needs)
        before, count = count, worker_count(wanted, needs, machines())
        if count and not before:
            deadline = time.monotonic() + patience
        late = time.monotonic() > deadline
        if late and not count:
            raise UserError(f"{NO_MACHINE} `ray status` shows what its autoscaler waits for.")
        if exhausted or late or count >= most:
            return count
        demand.hold(int(min(most, count + _MOST_UNMET)))
        time.sleep(_POLL_SECONDS)


def _is_exhausted(needs: Resources) -> bool:
    """Whether the autoscaler has turned down such a worker, and has no machine on its way."""
    state = _status().autoscaling_state
    refused = (r for gang in state.infeasible_gang_resource_requests for r in gang.requests)
    coming = state.pending_instance_requests or state.pending_instances
    return not coming and any(_is_for(needs, request.resources_bundle) for request in refused)


def _is_for(needs: Resources, bundle: Resources) -> bool:
    return all(
        math.isclose(bundle.get(n, 0), needs.get(n, 0), abs_tol=1e-3) for n in ("CPU", "GPU")
    )


def _status() -> Any:
    """Ray's own reader of this leaves out what the autoscaler has turned down."""
    reply = autoscaler_pb2.GetClusterStatusReply  # type: ignore[attr-defined]
    return reply.FromString(internal_kv_get_gcs_client().get_cluster_status())
