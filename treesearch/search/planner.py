"""Fits the network's size, the trials' length and the stages to the time and the hardware."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from search_spaces.dimensions import choices
from search_spaces.spec import OWN_KINDS, Spec
from trainables.job import RUNGS
from trainables.training import CURVE_CLIPS
from treesearch.errors import UserError
from treesearch.search.budget import Clock
from treesearch.search.pace import MS2L_COST, Pace, budget_for, speed_up
from treesearch.workspace.record import TreePlan

FEWEST_STEPS = 16
"""Fewer would unsettle a network without settling it again."""
REFIT_LENGTH = 1.5
"""A refit's most steps, as a multiple of an encoder trial's."""
REFIT_NODE_SHARE = 0.25
"""The most of a refit's time that its node networks may take."""
NODE_LENGTH = 0.25
"""A node trial's steps beside an encoder's. It starts from a trained network."""

_STRUCTURE_SHARE = 0.02
_REFIT_SHARE, _LEAST_REFIT_SHARE = 0.45, 0.1
_LEAST_NODE_SHARE, _MOST_NODE_SHARE = 0.03, 0.48
# Nodes get half their greatest share with time for so many full trainings, or so many workers.
_HALFWAY_TRAININGS, _HALFWAY_WORKERS = 400, 16
_TRIALS_PER_NODE, _MOST_NODE_ROUNDS = 4, 4
_SCREENING_LENGTH, _FEWEST_SCREENING_TRIALS = 0.125, 4
# A trial of the smallest network that is this long already tells good settings from poor ones.
_SHORT_TRIAL_EPOCHS = 14
# A larger network is worth its slower steps only if a trial still trains it this long.
_LARGER_SIZE_EPOCHS = 36
# An operation of a larger network takes at least this share of a smaller one's time.
_LEAST_TIME_BY_WORK = 0.5
# Effects need many trials more than long ones.
_EQUAL_STEPS_ROUNDS = 3
# A fold that needs so little is better run late than refused because the machine was busy.
_NEVER_REFUSED_SECONDS = 30.0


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
    clip_work: Callable[[str], int] | None = None,
) -> TreePlan:
    """Plan one of `shares` of the time until `end`. `step_seconds` times a size on the workers.

    `clip_work` counts a size's operations, for workers whose time follows those, as a CPU's does.
    """

    def seconds() -> float:
        return max(end - clock.used, 0.1) / shares

    def pace_of(size: str) -> Pace:
        return Pace(step_seconds(size), spec.network.sizes[size].batch_size)

    size, rounds = _size_and_rounds(spec, work, seconds, slots, pace_of, clip_work)
    pace = pace_of(size)
    total, epoch_steps = seconds(), pace.epoch_steps(work.train)
    most_steps = spec.recipe.max_epochs * epoch_steps
    testing = work.test * pace.clip_seconds
    validating = (work.val + len(RUNGS) * min(work.val, CURVE_CLIPS)) * pace.clip_seconds
    least = 1.7 * (testing + validating) + pace.seconds_for(FEWEST_STEPS, 3, 0)
    shortfall = ""
    if least > max(total, 0 if spec.encoders.ridge else _NEVER_REFUSED_SECONDS):
        shortfall = (
            f"The budget is too small to train the network {size} on these workers, where a step "
            f"takes {pace.step_seconds:.2g} s. Give --budget "
            f"{budget_for(least * shares, clock.used)} or more, or a smaller network.size."
        )
        if not spec.encoders.ridge:
            raise UserError(shortfall)

    # A refit trains for at least as long as it takes to score the test clips, if time allows.
    refit = max(_refit_share(spec, slots) * total, 1.3 * testing)
    trials = min(rounds * slots, spec.encoders.trials or rounds * slots)
    voters = min(spec.encoders.voters, trials, slots * max(1, int(refit / (2 * testing))))
    refits = voters + (spec.nodes.max_networks or 1 if spec.nodes.kind in OWN_KINDS else 0)
    longest = pace.seconds_for(REFIT_LENGTH * most_steps, math.ceil(refits / slots + 0.5), testing)
    # The flat ensemble may bring as many encoders again.
    shards = pace.most_shards(REFIT_LENGTH * most_steps, work.train, slots // (refits + voters))
    shared = pace.seconds_for(REFIT_LENGTH * most_steps / speed_up(shards), 1, testing)
    longest = min(longest, shared + REFIT_NODE_SHARE * longest) if shards > 1 else longest
    nodes = _node_share(spec, work, total, slots, pace) * total
    refittable = slots * int(REFIT_NODE_SHARE * refit / testing) if nodes else 0

    nodes_end = clock.used + total - min(refit, longest + 10)
    structures_end = nodes_end - (nodes if refittable else 0)
    encoders_end = structures_end - _STRUCTURE_SHARE * total
    screening = _screening_share(spec) * total
    affordable = pace.steps_within(encoders_end - screening - clock.used, rounds, validating)
    trial_steps = rounded_steps(max(affordable, 2 * FEWEST_STEPS))
    short_steps = rounded_steps(_SCREENING_LENGTH * min(trial_steps, most_steps))
    short_trials = slots * int(screening / pace.seconds_for(short_steps, 1, validating))
    if short_trials < _FEWEST_SCREENING_TRIALS or short_steps < 2 * FEWEST_STEPS:
        screening = short_steps = 0
    if spec.encoders.equal_steps:
        cost = 1 if choices(spec.ms2l.mode) == ["off"] else MS2L_COST
        most_steps = min(most_steps, math.ceil(trial_steps / cost))
        trial_steps = math.ceil(most_steps * cost)
    node_trial = pace.seconds_for(NODE_LENGTH * min(trial_steps, most_steps), 1, validating)
    waves = nodes / node_trial
    tunable = max(2, int(slots * waves / _TRIALS_PER_NODE))
    return TreePlan(
        size=size,
        step_seconds=pace.step_seconds,
        clip_seconds=pace.clip_seconds,
        validation_seconds=validating,
        trial_steps=trial_steps,
        most_steps=most_steps,
        screening_steps=short_steps,
        voters=0 if shortfall else voters,
        node_networks=min(spec.nodes.max_networks or tunable, refittable, work.classes - 1),
        node_rounds=min(max(int(waves / _TRIALS_PER_NODE), 1), _MOST_NODE_ROUNDS),
        shortfall=shortfall,
        ends={
            "screening": clock.used + screening,
            "encoders": encoders_end,
            "structures": structures_end,
            "nodes": nodes_end,
            "fusion": clock.used + total,
        },
    )


def rounded_steps(steps: float) -> int:
    """Down to one of eight values in each doubling, so that searches with about the same time
    ask for the same networks, and find them in the store."""
    return max(1, round(2 ** (math.floor(8 * math.log2(max(steps, 1))) / 8)))


def _refit_share(spec: Spec, slots: int) -> float:
    """Only the chosen networks are refitted, so on a large cluster most workers would wait."""
    if spec.encoders.equal_steps:  # Its result is the trials.
        return _LEAST_REFIT_SHARE
    busy = (spec.encoders.voters + 2) / slots
    return max(_REFIT_SHARE * min(busy, 1), _LEAST_REFIT_SHARE)


def _screening_share(spec: Spec) -> float:
    return 0 if spec.encoders.trials else spec.encoders.screening_share


def _node_share(spec: Spec, work: Workload, seconds: float, slots: int, pace: Pace) -> float:
    """Further encoders add less and less, so more time and more workers go to the nodes."""
    if spec.nodes.share is not None:
        return spec.nodes.share
    training = pace.seconds_for(spec.recipe.max_epochs * pace.epoch_steps(work.train), 1, 0)
    plenty = slots * seconds / training / _HALFWAY_TRAININGS + max(slots - 2, 0) / _HALFWAY_WORKERS
    most = min(_MOST_NODE_SHARE, (1 - _refit_share(spec, slots)) * 0.55)
    return _LEAST_NODE_SHARE + (most - _LEAST_NODE_SHARE) * plenty / (1 + plenty)


def _size_and_rounds(
    spec: Spec,
    work: Workload,
    seconds: Callable[[], float],
    slots: int,
    pace_of: Callable[[str], Pace],
    clip_work: Callable[[str], int] | None,
) -> tuple[str, int]:
    """The network's size, and how many encoder trials each worker runs."""

    def epoch_seconds(size: str) -> float:
        pace = pace_of(size)
        return pace.epoch_steps(work.train) * pace.step_seconds

    size, *larger_sizes = (
        spec.network.sizes if spec.network.size == "auto" else [spec.network.size]
    )
    if math.isinf(epoch_seconds(size)):
        raise UserError(f"The network {size} does not fit a worker. Lower its batch_size.")
    others = _STRUCTURE_SHARE + _screening_share(spec) + _refit_share(spec, slots)
    others += _node_share(spec, work, seconds(), slots, pace_of(size))
    stage = seconds() * max(1 - others, 0.05)
    # More time goes as much to more trials as to longer ones.
    rounds = max(1, round(math.sqrt(stage / _SHORT_TRIAL_EPOCHS / epoch_seconds(size))))
    if spec.encoders.equal_steps:
        rounds *= _EQUAL_STEPS_ROUNDS
    if spec.encoders.trials:
        rounds = min(rounds, math.ceil(spec.encoders.trials / slots))
    slowest = stage / rounds / _LARGER_SIZE_EPOCHS
    for larger in larger_sizes:
        # A size that could not be quick enough is not timed, which would take many seconds.
        growth = _LEAST_TIME_BY_WORK * clip_work(larger) / clip_work(size) if clip_work else 1
        if epoch_seconds(size) * max(growth, 1) > slowest or epoch_seconds(larger) > slowest:
            break
        size = larger
    return size, rounds
