"""What a dry run says of a plan."""

from itertools import pairwise
from typing import Any

from search_spaces.spec import Spec
from treesearch.workspace.record import TreePlan


def estimate_of(plan: TreePlan, spec: Spec, now: float, slots: int, folds: int) -> dict[str, Any]:
    """`plan` is the first fold's, made at `now`."""
    times = [now, *plan.ends.values()]
    seconds = {
        stage: max(b - a, 0) for stage, (a, b) in zip(plan.ends, pairwise(times), strict=True)
    }
    trials = slots * max(1, round(seconds["encoders"] / plan.trial_seconds)) if plan.voters else 0
    return {
        "size": plan.size,
        "step_seconds": plan.step_seconds,
        "trials": folds * min(trials, spec.encoders.trials or trials),
        "steps_per_trial": min(plan.trial_steps, plan.most_steps),
        "stages": {stage: own / sum(seconds.values()) for stage, own in seconds.items()},
        "node_networks": plan.node_networks,
        "note": plan.shortfall,
    }
