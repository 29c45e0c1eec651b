"""Pareto choice: what accuracy costs in prediction work and in named splits, on validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from search_spaces.attributes import Attributes
from treesearch.evaluation.metrics import accuracy, clip_losses
from treesearch.model.fusion import log_softmax
from treesearch.search.candidate import Candidate
from treesearch.search.team import Team
from treesearch.workspace.tree_result import FrontPoint

# How sure a clip must be to ask no further. At 0 it asks one voter, and at None all.
_SURENESS = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.998, None)
# Below this, a small validation set would call a saving free that is not.
_LEAST_FREE_SURENESS = 0.9
# Stopping early may add this share to the errors that the voters together are expected to make.
_ADDED_ERRORS = 0.01


def cheapest_sound(candidate: Candidate, team: Team, cost_weight: float) -> Candidate:
    """The candidate that asks least and still answers as all its voters would.

    With a `cost_weight`, it is the one with the least log-loss and priced cost together.
    """
    val, ladder = team.val, _ladder(candidate)
    if cost_weight:
        points = [_point(option, team, Attributes()) for option in ladder]
        return ladder[int(np.argmin([p.log_loss + cost_weight * p.cost for p in points]))]
    full = np.exp(ladder[-1].routing(val.places).log_probabilities())
    best = full.max(axis=1)
    for option in ladder[_SURENESS.index(_LEAST_FREE_SURENESS) :]:
        predicted = option.predicted(option.routing(val.places))
        if (best - full[np.arange(len(full)), predicted]).sum() <= _ADDED_ERRORS * (
            1 - best
        ).sum():
            return option
    return ladder[-1]


def front(
    finalists: Sequence[Candidate],
    chosen: Candidate,
    team: Team,
    attributes: Attributes,
    cost_weight: float,
) -> list[FrontPoint]:
    """The finalists, the chosen one at every sureness, and the voters without a tree."""
    ladder = _ladder(chosen) if chosen.fusion.method == "vote" else []
    options = [(chosen, _why_chosen(finalists, chosen))]
    options += [(c, _why_not_finalist(c, finalists, chosen)) for c in finalists if c is not chosen]
    options += [(c, _why_not_sureness(c, chosen, cost_weight)) for c in ladder]
    trees = [_point(c, team, attributes).model_copy(update={"reason": r}) for c, r in options]
    trees[0].chosen = True
    distinct: dict[tuple[float, ...], FrontPoint] = {}
    for one in trees:
        one.efficient = not any(_dominates(other, one) for other in trees)
        distinct.setdefault((one.cost, one.named_share, round(one.log_loss, 6)), one)
    flat = team.val.ranked(team.voters)[0]
    costs = np.cumsum([voter.operations for voter in team.voters]) / flat.operations
    flats = [
        _measured("flat", cost, 0, log_softmax(team.pooled(count)), team.val.labels)
        for count, cost in enumerate(costs.tolist(), start=1)
    ]
    return [*distinct.values(), *flats]


def _why_chosen(finalists: Sequence[Candidate], chosen: Candidate) -> str:
    if len(finalists) == 1:
        why = "It is the only finalist"
    elif chosen is finalists[0]:
        why = "Its shape scored best, and no other finalist is better by two standard errors"
    else:
        why = "It is the best of the finalists that beat the first by two standard errors"
    return f"{why}. A clip asks {_asking(chosen)}."


def _why_not_finalist(other: Candidate, finalists: Sequence[Candidate], chosen: Candidate) -> str:
    if chosen is finalists[0]:
        return "Another finalist, which is not better by two standard errors."
    if other is finalists[0]:
        return "The first finalist, which is worse by two standard errors."
    return "Another finalist, which is worse, or did not beat the first by two standard errors."


def _why_not_sureness(other: Candidate, chosen: Candidate, cost_weight: float) -> str:
    rung = _SURENESS.index(other.fusion.sureness)
    if cost_weight:
        why = "Its log-loss and priced cost add up to more"
    elif rung < _SURENESS.index(_LEAST_FREE_SURENESS):
        why = f"Under {_LEAST_FREE_SURENESS:.0%} is taken only if cost has a price"
    elif rung < _SURENESS.index(chosen.fusion.sureness):
        why = "That changes too many of the answers that all the voters would give"
    else:
        why = "That costs more, and changes almost no answer"
    return f"The same tree, asking {_asking(other)}. {why}."


def _asking(candidate: Candidate) -> str:
    sureness = candidate.fusion.sureness
    if sureness is None:
        return "every model"
    return f"until {100 * sureness:g}% sure" if sureness else "one voter"


def _ladder(candidate: Candidate) -> list[Candidate]:
    fusions = (replace(candidate.fusion, sureness=sureness) for sureness in _SURENESS)
    return [replace(candidate, fusion=fusion) for fusion in fusions]


def _point(candidate: Candidate, team: Team, attributes: Attributes) -> FrontPoint:
    routing = candidate.routing(team.val.places)
    cost = (routing.asked @ candidate.costs(team.val.ranked(team.voters)[0])).mean()
    named = attributes.named_share(candidate.tree)
    return _measured("tree", cost, named, routing.log_probabilities(), team.val.labels)


def _measured(
    kind: str, cost: float, named: float, predicted: np.ndarray, labels: np.ndarray
) -> FrontPoint:
    loss, right = clip_losses(predicted, labels).mean(), accuracy(predicted, labels)
    return FrontPoint(kind=kind, cost=cost, named_share=named, accuracy=right, log_loss=loss)


def _dominates(one: FrontPoint, other: FrontPoint) -> bool:
    gaps = (
        other.log_loss - one.log_loss,
        other.cost - one.cost,
        one.named_share - other.named_share,
    )
    return min(gaps) >= 0 and max(gaps) > 0
