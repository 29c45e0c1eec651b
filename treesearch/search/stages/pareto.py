"""What accuracy costs in prediction time and in named splits, on validation data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from search_spaces.attributes import Attributes
from treesearch.evaluation.calibration import calibrated_losses
from treesearch.evaluation.metrics import accuracy, some_of
from treesearch.search.stages.selection import Candidate, calibrated, mean_logits
from treesearch.workspace.tree_result import FrontPoint


def pareto_choice(
    options: Sequence[Candidate],
    best: int,
    labels: np.ndarray,
    attributes: Attributes,
    cost_weight: float,
) -> tuple[Candidate, list[FrontPoint]]:
    """The best finalist, cut down as far as `cost_weight` asks, and the front that it is on."""
    clips, full = some_of(labels), options[best]

    def point(kind: str, cost: float, named: float, logits: np.ndarray) -> FrontPoint:
        loss = float(calibrated_losses(logits, labels[clips]).mean())
        right = accuracy(logits, labels[clips])
        return FrontPoint(kind=kind, cost=cost, named_share=named, accuracy=right, log_loss=loss)

    def tree_point(tree: Candidate) -> FrontPoint:
        named = attributes.named_share(tree.tree)
        return point("tree", tree.cost, named, tree.routing(clips).log_probabilities())

    counts = range(1, len(full.encoders) + bool(full.nodes))
    ladder = [full, *(_cut(full, count) for count in counts)]
    others = [c for other in options if other is not full for c in (other, _cut(other, 1))]
    trees = [tree_point(tree) for tree in (*ladder, *others)]
    worth = [p.log_loss + cost_weight * p.cost for p in trees[: len(ladder)]]
    taken = int(np.argmin(worth)) if cost_weight else 0
    trees[taken].chosen = True
    for one in trees:
        one.efficient = not any(_dominates(other, one) for other in trees)
    flats = [
        point("flat", count, 0, mean_logits(full.encoders[:count])[clips])
        for count in range(1, len(full.encoders) + 1)
    ]
    return (calibrated(ladder[taken], labels)[0] if taken else full), [*trees, *flats]


def _cut(candidate: Candidate, encoders: int) -> Candidate:
    """With fewer voters, no node networks, and no stacker, which was fitted on them all."""
    fusion = replace(candidate.fusion, method="vote") if candidate.stacker else candidate.fusion
    fewer = replace(candidate, encoders=candidate.encoders[:encoders], nodes=[])
    return replace(fewer, fusion=fusion, stacker=None, cross_fitted=None)


def _dominates(one: FrontPoint, other: FrontPoint) -> bool:
    gaps = (
        other.log_loss - one.log_loss,
        other.cost - one.cost,
        one.named_share - other.named_share,
    )
    return min(gaps) >= 0 and max(gaps) > 0
