"""Stage 4, first half: choose the tree, its fusion and the baselines on validation data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import cast

import numpy as np

from search_spaces.tree import Classes, Split, Tree, classes_of
from treesearch.evaluation.calibration import calibrated_losses, fit_temperature, flat_temperature
from treesearch.evaluation.metrics import clip_losses, some_of
from treesearch.evaluation.significance import clearly_best
from treesearch.model.fusion import (
    Fusion,
    Head,
    Method,
    Routing,
    Votes,
    fuse,
    gather,
    one_each,
    route,
)
from treesearch.model.stackers import Stacker, StackerKind
from treesearch.search.context import Member
from treesearch.search.heads import HeadFitter
from treesearch.search.stacking import Stacking

# (head, node networks) beside 1 for the encoders. The first is kept unless clearly beaten.
_VOTE_WEIGHTS = ((0.15, 0.15), (0.0, 0.0), (0.15, 0.0), (0.3, 0.5))
STACKERS = ("svm", "forest", "attention")
_STACKER_FOLDS = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """A tree with its networks. They have all scored the same clips."""

    tree: Tree
    fusion: Fusion
    encoders: Sequence[Member]
    nodes: Sequence[Member]
    heads: Mapping[Classes, Head]
    stacker: Stacker | None = None
    cross_fitted: np.ndarray | None = None
    """Stands in for the stacker's output while the clips are those that it was fitted on."""

    @property
    def cost(self) -> float:
        """Of a prediction, in flat models."""
        blocks = len(self.encoders[0].job.architecture.widths)
        return len(self.encoders) + sum(1 - n.job.shared_blocks / blocks for n in self.nodes)

    @property
    def seconds(self) -> float:
        return sum(member.trained.seconds for member in (*self.encoders, *self.nodes))

    def votes(self, clips: slice = slice(None)) -> Votes:
        return Votes(
            encoders=[member.trained.scores.logits[clips] for member in self.encoders],
            features=self.encoders[0].trained.scores.features[clips],
            heads=self.heads,
            networks={node.job.groups: node.trained.scores.logits[clips] for node in self.nodes},
        )

    def routing(self, clips: slice = slice(None)) -> Routing:
        if self.cross_fitted is None:
            return fuse(self.tree, self.votes(clips), self.fusion, self.stacker)
        routing = fuse(self.tree, self.votes(clips), self.fusion)
        return replace(routing, stacked=self.cross_fitted[clips])


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    """The chosen tree and what it must be compared with."""

    candidate: Candidate
    ensemble: Sequence[Member]
    """The flat ensemble. Its first member is the flat model."""
    flat_temperature: float
    ensemble_temperature: float


def mean_logits(members: Sequence[Member]) -> np.ndarray:
    return np.mean([member.trained.scores.logits for member in members], axis=0)


def best_ensemble(ranked: Sequence[Member], labels: np.ndarray) -> Sequence[Member]:
    """All of `ranked`, unless leaving out the last ones is clearly better.

    Half always stay: the refit narrows the gaps that validation shows, and voters that differ
    are the best guard against a test split that differs.
    """
    teams = [ranked[:size] for size in range(len(ranked), (len(ranked) - 1) // 2, -1)]
    return teams[clearly_best([calibrated_losses(mean_logits(team), labels) for team in teams])]


def fit_heads(tree: Tree, fitter: HeadFitter) -> dict[Classes, Head]:
    return {classes: fitter.fit(classes) for classes in map(classes_of, tree.splits())}


def best_fusions(
    trees: Sequence[Tree],
    voters: Sequence[Member],
    networks: Mapping[Split, Member],
    labels: np.ndarray,
    methods: Sequence[Method],
    most_networks: int,
) -> list[tuple[Candidate, np.ndarray]]:
    """Each tree with its best calibrated fusion, and that fusion's loss on each of
    `some_of` the clips."""
    fitter = HeadFitter(voters[0].trained)
    best = []
    for tree in trees:
        usable = {groups for s in tree.splits() for groups in (s, one_each(classes_of(s)))}
        nodes = [member for member in networks.values() if member.job.groups in usable]
        heads = fit_heads(tree, fitter)
        options = [
            calibrated(
                Candidate(
                    tree=tree,
                    fusion=fusion,
                    encoders=voters if fusion.votes else voters[:1],
                    nodes=nodes[:most_networks]
                    if not fusion.votes or fusion.network_weight
                    else [],
                    heads=heads,
                ),
                labels,
            )
            for fusion in _fusions(methods)
        ]
        best.append(options[clearly_best([losses for _, losses in options])])
    return best


def with_baselines(candidate: Candidate, ranked: Sequence[Member], labels: np.ndarray) -> Choice:
    """The flat ensemble may take as many training seconds as the tree's networks took."""
    costs = accumulate(member.trained.seconds for member in ranked)
    affordable = sum(cost <= candidate.seconds + 1e-6 for cost in costs)
    ensemble = best_ensemble(ranked[:affordable], labels)
    return Choice(
        candidate=candidate,
        ensemble=ensemble,
        flat_temperature=flat_temperature(mean_logits(ensemble[:1]), labels),
        ensemble_temperature=flat_temperature(mean_logits(ensemble), labels),
    )


def calibrated(candidate: Candidate, labels: np.ndarray) -> tuple[Candidate, np.ndarray]:
    """With its temperature and its stacker fitted, and its loss on each of `some_of` the clips."""
    clips = some_of(labels)
    evidence = gather(candidate.tree, candidate.votes(clips), candidate.fusion)

    def log_probabilities(temperature: float) -> np.ndarray:
        return route(candidate.tree, evidence, temperature).log_probabilities()

    temperature = fit_temperature(log_probabilities, labels[clips])
    candidate = replace(candidate, fusion=replace(candidate.fusion, temperature=temperature))
    if candidate.fusion.method not in STACKERS:
        return candidate, clip_losses(log_probabilities(temperature), labels[clips])
    stacker, cross_fitted = _stacked(candidate.routing(), candidate.fusion.method, labels)
    candidate = replace(candidate, stacker=stacker, cross_fitted=cross_fitted)
    return candidate, clip_losses(cross_fitted, labels)[clips]


def _fusions(methods: Sequence[Method]) -> list[Fusion]:
    weights = {"vote": _VOTE_WEIGHTS} | dict.fromkeys(STACKERS, _VOTE_WEIGHTS[:1])
    return [
        Fusion(method=method, head_weight=head, network_weight=network)
        for method in methods
        for head, network in weights.get(method, [(0.0, 0.0)])
    ]


def _stacked(routing: Routing, kind: str, labels: np.ndarray) -> tuple[Stacker, np.ndarray]:
    """No network has trained on the validation clips, so their scores are out of sample."""
    splits, classes = list(routing.decisions), routing.tree.classes
    stacking = Stacking(
        kind=cast(StackerKind, kind),
        nodes=np.repeat(range(len(splits)), [len(split) for split in splits]),
        # With these weights, attention starts out as the product along each path.
        prior=np.array([np.isin(classes, side) for split in splits for side in split], float),
    )
    folds = np.argsort(labels, kind="stable").argsort() % _STACKER_FOLDS
    return stacking.fit(routing.score_vector(kind), labels, folds)
