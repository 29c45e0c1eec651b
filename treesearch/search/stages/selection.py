"""Stage 4, first half: choose the tree, its fusion and the baselines on validation data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import cast

import numpy as np

from search_spaces.tree import Tree, classes_of, fan
from treesearch.data.grouping import deal
from treesearch.evaluation.graded import calibrate_thresholds
from treesearch.evaluation.metrics import metric_losses
from treesearch.evaluation.significance import clearly_best
from treesearch.model.fusion import Fusion, one_each
from treesearch.model.stackers import StackerKind
from treesearch.search.candidate import Baseline, Candidate, Choice
from treesearch.search.context import FoldContext
from treesearch.search.stacking import Stacking
from treesearch.search.stages.nodes import Specialist
from treesearch.search.stages.pareto import cheapest_sound
from treesearch.search.team import Team
from treesearch.search.voters import Voter
from treesearch.search.weighting import fit_weights

STACKERS = ("svm", "forest", "attention")
_STACKER_FOLDS = 4


def best_fusion(
    context: FoldContext,
    tree: Tree,
    team: Team,
    specialists: Sequence[Specialist],
    most_networks: int,
) -> Candidate:
    """The tree with the first of the spec's methods, unless a later one is clearly better."""
    spec, rows = context.spec.fusion, context.clips.subsets[context.subsets.val]
    labels, groups = context.clips.labels[rows], context.groups[rows]
    usable = {outputs for s in tree.splits() for outputs in (s, one_each(classes_of(s)))}
    own = [specialist for specialist in specialists if specialist.groups in usable]
    first, *later = spec.methods
    if len(np.unique(groups)) < 2:  # A stacker would be judged on the person that it learned.
        later = [method for method in later if method not in STACKERS]
    options = []
    for method in (first, *later):
        candidate = _candidate(tree, team, own, method, most_networks)
        if method in STACKERS:
            candidate = _stacked(candidate, labels, groups)
        elif method == "vote":
            candidate = cheapest_sound(candidate, team, spec.cost_weight)
        options.append(candidate)
    return clearly_best_of(options, team)


def clearly_best_of(candidates: Sequence[Candidate], team: Team) -> Candidate:
    val = team.val
    predicted = (candidate.routing(val.places).log_probabilities() for candidate in candidates)
    losses = [metric_losses(val.metric, own, val.labels) for own in predicted]
    return candidates[clearly_best(losses, val.units)]


def with_baselines(candidate: Candidate, team: Team, ensemble: Sequence[Voter]) -> Choice:
    val = team.val
    flat = val.ranked(ensemble)[:1]
    predicted, labels = team.out_of_sample(candidate.routing(val.places).log_probabilities())
    return Choice(
        candidate=candidate,
        flat=Baseline(flat, fit_weights(flat, val).tolist()),
        ensemble=Baseline(ensemble, fit_weights(ensemble, val).tolist()),
        thresholds=calibrate_thresholds(candidate.tree, predicted, labels),
        refusal_thresholds=calibrate_thresholds(fan(candidate.tree.classes), predicted, labels),
    )


def flat_ensemble(candidate: Candidate, team: Team) -> list[Voter]:
    """All the voters, and as many more encoders as the nodes' training seconds would buy."""
    spare = sum(node.seconds for node in candidate.nodes)
    costs = accumulate(reserve.seconds for reserve in team.reserves)
    return [*team.voters, *team.reserves[: sum(cost <= spare for cost in costs)]]


def _candidate(
    tree: Tree, team: Team, specialists: Sequence[Specialist], method: str, most_networks: int
) -> Candidate:
    fusion = Fusion(method=method, mixtures=team.mixtures, temperature=team.temperature())
    voters = team.voters
    if fusion.votes:
        specialists = [specialist for specialist in specialists if specialist.weight]
    else:  # A node without a network of its own takes the flat model's decision.
        voters = team.val.ranked(voters)[:1]
        fusion = replace(fusion, mixtures=[fit_weights(voters, team.val).tolist()])
    kept = specialists[:most_networks]
    fusion = replace(fusion, node_weights=[specialist.weight for specialist in kept])
    return Candidate(tree=tree, fusion=fusion, voters=voters, nodes=[s.voter for s in kept])


def _stacked(candidate: Candidate, labels: np.ndarray, groups: np.ndarray) -> Candidate:
    """No network has trained on the validation clips, so their scores are out of sample."""
    routing, kind = candidate.routing(), candidate.fusion.method
    splits, classes = list(routing.decisions), routing.tree.classes
    stacking = Stacking(
        kind=cast(StackerKind, kind),
        nodes=np.repeat(range(len(splits)), [len(split) for split in splits]),
        # With these weights, attention starts out as the product along each path.
        prior=np.array([np.isin(classes, side) for split in splits for side in split], float),
    )
    # Of one person's clips, the folds can only set the temperature.
    units = groups if len(np.unique(groups)) > 1 else np.arange(len(labels))
    folds = deal(labels, units, min(_STACKER_FOLDS, len(np.unique(units))))
    stacker, cross_fitted = stacking.fit(routing.score_vector(kind), labels, folds)
    return replace(candidate, stacker=stacker, cross_fitted=cross_fitted)
