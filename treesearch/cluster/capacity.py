"""What one worker takes, and how many of them the cluster's machines hold."""

from collections.abc import Mapping, Sequence

import ray

from search_spaces.spec import ResourcesSection
from treesearch.errors import UserError

Resources = Mapping[str, float]

_WORKER_BYTES = 2**30
# With so little data the networks are small, and one of them leaves most of a GPU idle.
_SMALL_DATA_BYTES, _SMALL_GPU_SHARE = 100 * 2**20, 0.25


def machines() -> list[Resources]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def may_have_other_machines() -> bool:
    """A Ray that listens on loopback alone, as our own does, can have none."""
    return ray.util.get_node_ip_address() not in ("127.0.0.1", "::1")


def worker_needs(
    wanted: ResourcesSection, cluster: Sequence[Resources], data_bytes: int
) -> dict[str, float]:
    """One worker's resources. They are refused if no machine has them."""
    needs = needs_of(wanted, data_bytes, any(machine.get("GPU") for machine in cluster))
    if not worker_count(wanted, needs, cluster):
        gpus = needs.get("GPU", 0)
        offered = {f"{m.get('CPU', 0):g} CPUs and {m.get('GPU', 0):g} GPUs" for m in cluster}
        raise UserError(
            f"A worker needs {wanted.cpus} CPUs and {gpus:g} GPUs on one machine, but Ray's "
            f"machines have {'; '.join(sorted(offered))}. Lower resources.cpus or "
            "resources.gpus, or add a machine."
        )
    return needs


def needs_of(wanted: ResourcesSection, data_bytes: int, with_gpus: bool) -> dict[str, float]:
    """`with_gpus` decides where the user has not."""
    share = _SMALL_GPU_SHARE if data_bytes < _SMALL_DATA_BYTES else 1.0
    gpus = share * with_gpus if wanted.gpus is None else wanted.gpus
    return {name: amount for name, amount in (("CPU", wanted.cpus), ("GPU", gpus)) if amount}


def worker_count(wanted: ResourcesSection, needs: Resources, cluster: Sequence[Resources]) -> int:
    """As many as fit. Unless the user gives a number, each also needs a gigabyte."""

    def fitting(machine: Resources) -> int:
        count = min(_times(amount, machine.get(name, 0)) for name, amount in needs.items())
        by_memory = max(1, int(machine.get("memory", 0)) // _WORKER_BYTES)
        return count if wanted.workers else min(count, by_memory)

    total = sum(map(fitting, cluster))
    return min(total, wanted.workers or total)


def _times(amount: float, offered: float) -> int:
    """A fraction must come from one device, so what is left over of each is lost."""
    return int(offered) * int(1 / amount + 1e-6) if amount < 1 else int(offered // amount)
