"""GPUs that are not at hand, for a dry run to plan on."""

from trainables.graph import Skeleton
from trainables.job import Job
from trainables.trained import Trained
from treesearch.search.voters import network_operations

ASSUMPTION = (
    "Steps are not timed: each GPU is assumed to reach 20 TFLOP/s, and 6 ms a step at best."
)
_OPERATIONS_A_SECOND, _LEAST_STEP_SECONDS = 20e12, 0.006
# Scoring is two views forwards. A step is one view forwards, and twice that backwards.
_STEP_WORK = 1.5


class AssumedGpus:
    """As much of `Workers` as planning asks."""

    def __init__(self, count: int, skeleton: Skeleton) -> None:
        self.slots, self._skeleton = count, skeleton
        self.needs, self.peak_bytes = {"CPU": 1.0, "GPU": 1.0}, None

    def step_seconds(self, job: Job) -> float:
        work = _STEP_WORK * network_operations(job.architecture, self._skeleton)
        return max(work * job.recipe.batch_size / _OPERATIONS_A_SECOND, _LEAST_STEP_SECONDS)

    def add_pretrained(self, trained: Trained) -> None:
        """Nothing is trained, so nothing starts from it."""
