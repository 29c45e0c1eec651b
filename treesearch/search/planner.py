"""Fits the network's size, the trials' length and the stages to the time and the hardware."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from dashboards.durations import duration
from search_spaces.spec import OWN_KINDS, Spec
from trainables.job import RUNGS
from trainables.training import CURVE_CLIPS, SAMPLE_CLIPS_PER_CLASS
from treesearch.errors import UserError
from treesearch.search.budget import Clock
from treesearch.workspace.record import TreePlan

_STRUCTURE_SHARE, _MOST_STRUCTURE_SECONDS = 0.03, 120.0
_REFIT_SHARE, _LEAST_REFIT_SHARE = 0.42, 0.1
REFIT_LENGTH = 1.5
"""A refit's most steps, as a multiple of an encoder trial's."""
REFIT_NODE_SHARE = 0.25
"""The most of a refit's time that its node networks may take."""
# A trial of the smallest network that is this long already tells good settings from poor ones.
_SHORT_TRIAL_EPOCHS = 8
FEWEST_STEPS = 16
"""Fewer would unsettle a network without settling it again."""
# A larger network is worth its slower steps only if a trial still trains it this long.
_LARGER_SIZE_EPOCHS = 36
_VOTING_SHARE = 0.75
# A fold that needs so little is better run late than refused because the machine was busy.
_NEVER_REFUSED_SECONDS = 30.0
# Scoring a clip runs two views forwards, which costs about this share of training on it.
SCORING_COST = 0.7


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    """A fold's numbers of clips and classes."""

    train: int
    val: int
    test: int
    classes: int


def make_plan(
    spec: Spec,
    work: Workload,
    *,
    clock: Clock,
    end: float,
    shares: float,
    slots: int,
    step_seconds: Callable[[str], float],
) -> TreePlan:
    """Plan one of `shares` of the time until `end`. `step_seconds` times a size on the workers."""

    def seconds() -> float:
        return max(end - clock.used, 0.1) / shares

    size, rounds = _size_and_rounds(spec, work, seconds, slots, step_seconds)
    total, pace, batch = seconds(), step_seconds(size), spec.network.sizes[size].batch_size
    most_steps = spec.recipe.max_epochs * max(1, work.train // batch)
    clip_seconds = SCORING_COST * pace / batch
    sample = min(work.train, SAMPLE_CLIPS_PER_CLASS * work.classes)
    testing = (work.test + sample) * clip_seconds
    validating = (work.val + sample + len(RUNGS) * min(work.val, CURVE_CLIPS)) * clip_seconds
    least = 1.7 * (testing + validating) + 3 * FEWEST_STEPS * pace
    if least > max(total, _NEVER_REFUSED_SECONDS):
        enough = duration(clock.used + 1.3 * least * shares + 30)
        raise UserError(
            f"The budget is too small to train the network {size} on these workers, where a step "
            f"takes {pace:.2g} s. Give --budget {enough} or more, or a smaller network.size."
        )

    # A refit trains for at least as long as it takes to score the test clips, if time allows.
    refit = max(_refit_share(spec, slots) * total, 1.3 * testing)
    refit_rounds = max(1, int(refit / (2 * testing)))
    trials = min(rounds * slots, spec.encoders.trials or rounds * slots)
    voting_rounds = min(math.ceil(rounds * _VOTING_SHARE), refit_rounds)
    voters = min(spec.encoders.voters, trials, slots * voting_rounds)
    refits = voters + (spec.nodes.max_networks if spec.nodes.kind in OWN_KINDS else 0)
    longest_refit = math.ceil(refits / slots + 0.5) * (REFIT_LENGTH * most_steps * pace + testing)
    node_networks = min(spec.nodes.max_networks, slots * int(REFIT_NODE_SHARE * refit / testing))

    fold_end = clock.used + total
    nodes_end = fold_end - min(refit, longest_refit + 10)
    structures_end = nodes_end - (spec.nodes.share * total if node_networks else 0)
    encoders_end = structures_end - min(_STRUCTURE_SHARE * total, _MOST_STRUCTURE_SECONDS)
    affordable = ((encoders_end - clock.used) / rounds - validating) / pace
    return TreePlan(
        size=size,
        step_seconds=pace,
        clip_seconds=clip_seconds,
        validation_seconds=validating,
        trial_steps=rounded_steps(max(affordable, 2 * FEWEST_STEPS)),
        most_steps=most_steps,
        voters=voters,
        node_networks=node_networks,
        ends={
            "encoders": encoders_end,
            "structures": structures_end,
            "nodes": nodes_end,
            "fusion": fold_end,
        },
    )


def rounded_steps(steps: float) -> int:
    """Down to one of four values in each doubling, so that searches with about the same time
    ask for the same networks, and find them in the store."""
    return max(1, round(2 ** (math.floor(4 * math.log2(max(steps, 1))) / 4)))


def _refit_share(spec: Spec, slots: int) -> float:
    """Only the chosen networks are refitted, so on a large cluster most workers would wait."""
    busy = (spec.encoders.voters + spec.nodes.max_networks) / slots
    return max(_REFIT_SHARE * min(busy, 1), _LEAST_REFIT_SHARE)


def _size_and_rounds(
    spec: Spec,
    work: Workload,
    seconds: Callable[[], float],
    slots: int,
    step_seconds: Callable[[str], float],
) -> tuple[str, int]:
    """The network's size, and how many encoder trials each worker runs."""

    def epoch_seconds(size: str) -> float:
        return max(1, work.train // spec.network.sizes[size].batch_size) * step_seconds(size)

    size, *larger_sizes = (
        spec.network.sizes if spec.network.size == "auto" else [spec.network.size]
    )
    if math.isinf(step_seconds(size)):
        raise UserError(f"The network {size} does not fit a worker. Lower its batch_size.")
    stage = seconds() * (1 - _STRUCTURE_SHARE - spec.nodes.share - _refit_share(spec, slots))
    # More time goes as much to more trials as to longer ones.
    rounds = max(1, round(math.sqrt(stage / _SHORT_TRIAL_EPOCHS / epoch_seconds(size))))
    if spec.encoders.trials:
        rounds = min(rounds, math.ceil(spec.encoders.trials / slots))
    slowest = stage / rounds / _LARGER_SIZE_EPOCHS
    for larger in larger_sizes:
        # The first test spares timing a size that could not be quick enough.
        if epoch_seconds(size) > slowest or epoch_seconds(larger) > slowest:
            break
        size = larger
    return size, rounds
