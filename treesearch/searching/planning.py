"""Fits the network's size, the trials' length and the stages to the time and the hardware."""

import math
from collections.abc import Callable

from search_spaces.spec import Spec
from treesearch.errors import UserError
from treesearch.searching.budget import Clock
from treesearch.searching.record import Plan

_STRUCTURE_SHARE, _MOST_STRUCTURE_SECONDS = 0.03, 120.0
_NODE_SHARE = 0.09
_REFIT_SHARE = 0.40
REFIT_LENGTH = 1.5
"""A refit's most steps, as a multiple of an encoder trial's."""
# A trial of the smallest network that is this long already tells good settings from poor ones.
_SHORT_TRIAL_EPOCHS = 8
# A larger network is worth its slower steps only if a trial still trains it this long.
_LARGER_SIZE_EPOCHS = 36
_LEAST_SLOWDOWN = 1.4
_VOTING_SHARE = 0.75
# Scoring a clip runs two views forwards, which costs about this share of training on it.
_SCORING_COST = 0.7
_VALIDATION_COST = 0.05
_FEWEST_TRIAL_STEPS = 32


def make_plan(
    spec: Spec,
    *,
    clock: Clock,
    end: float,
    shares: float,
    slots: int,
    train_clips: int,
    step_seconds: Callable[[str], float],
) -> Plan:
    """Plan one of `shares` of the time until `end`. `step_seconds` times a size on the workers."""
    sizes = list(spec.network.sizes) if spec.network.size == "auto" else [spec.network.size]

    def epoch_steps(size: str) -> int:
        return max(1, train_clips // spec.network.sizes[size].batch_size)

    def epoch_seconds(size: str) -> float:
        return epoch_steps(size) * step_seconds(size)

    def seconds() -> float:
        return max(end - clock.used, 0.1) / shares

    def encoder_seconds() -> float:
        return seconds() * (1 - _STRUCTURE_SHARE - _NODE_SHARE - _REFIT_SHARE)

    size = sizes[0]
    if math.isinf(step_seconds(size)):
        raise UserError(f"The network {size} does not fit a worker. Lower its batch_size.")
    # More time goes as much to more trials as to longer ones.
    rounds = max(
        1, round(math.sqrt(encoder_seconds() / _SHORT_TRIAL_EPOCHS / epoch_seconds(size)))
    )
    if spec.encoders.trials:
        rounds = min(rounds, math.ceil(spec.encoders.trials / slots))
    wanted_epoch_seconds = encoder_seconds() / rounds / _LARGER_SIZE_EPOCHS
    for larger in sizes[1:]:
        if _LEAST_SLOWDOWN * epoch_seconds(size) > wanted_epoch_seconds:
            break
        if epoch_seconds(larger) > wanted_epoch_seconds:
            break
        size = larger

    pace, most_steps = step_seconds(size), spec.recipe.max_epochs * epoch_steps(size)
    trials = min(rounds * slots, spec.encoders.trials or rounds * slots)
    voters = min(spec.encoders.voters, trials, slots * math.ceil(rounds * _VOTING_SHARE))
    total = seconds()
    fold_end = clock.used + total
    longest_refit = math.ceil(voters / slots + 0.5) * REFIT_LENGTH * most_steps * pace
    fusion = fold_end - min(_REFIT_SHARE * total, longest_refit + 10)
    nodes = fusion - _NODE_SHARE * total
    structures = nodes - min(_STRUCTURE_SHARE * total, _MOST_STRUCTURE_SECONDS)
    affordable = encoder_seconds() / rounds / pace / (1 + _VALIDATION_COST)
    return Plan(
        size=size,
        step_seconds=pace,
        trial_steps=rounded_steps(max(affordable, _FEWEST_TRIAL_STEPS)),
        most_steps=most_steps,
        voters=voters,
        ends={"encoders": structures, "structures": nodes, "nodes": fusion, "fusion": fold_end},
    )


def rounded_steps(steps: float) -> int:
    """Down to one of four values in each doubling, so that searches with about the same time
    ask for the same networks, and find them in the store."""
    return max(1, round(2 ** (math.floor(4 * math.log2(max(steps, 1))) / 4)))


def scoring_seconds(clips: int, batch_size: int, step_seconds: float) -> float:
    return _SCORING_COST * clips / batch_size * step_seconds
