"""Scores a choice on the clips that its networks scored, and pools the folds."""

from collections.abc import Mapping, Sequence

import numpy as np

from search_spaces.tree import Split, classes_of
from trainables.job import group_of
from treesearch.evaluation.metrics import accuracy, clip_losses
from treesearch.evaluation.outcomes import BASELINES, CLASSIFIERS, Outcomes
from treesearch.evaluation.significance import interval, paired_test
from treesearch.model.fusion import Routing, log_softmax, one_each
from treesearch.search.stages.selection import Candidate, Choice, mean_logits
from treesearch.search.taxonomy import Taxonomy
from treesearch.workspace.tree_result import FoldResult, NodeResult, TreeResult


def outcomes_of(
    choice: Choice, routing: Routing, rows: np.ndarray, labels: np.ndarray
) -> Outcomes:
    """The oracle is told each clip's side of the root, as in the paper's Tables 1 and 3."""
    fused = routing.scores(hard=choice.candidate.fusion.method == "hard")
    flat = log_softmax(mean_logits(choice.ensemble[:1]) / choice.flat_temperature)
    ensemble = log_softmax(mean_logits(choice.ensemble) / choice.ensemble_temperature)
    side_of = group_of(np.arange(flat.shape[1]), routing.tree.split)
    ruled_out = np.where(side_of == side_of[labels][:, None], 0, -np.inf)
    scores = (
        fused,
        routing.scores(hard=True),
        fused + ruled_out,
        flat,
        ensemble,
        flat + ruled_out,
    )
    predicted = np.stack([score.argmax(axis=1) for score in scores], axis=1)
    chances = routing.log_probabilities()
    return Outcomes(
        rows=rows,
        labels=labels,
        predicted=predicted,
        losses=np.stack([clip_losses(c, labels) for c in (chances, flat, ensemble)], axis=1),
        confidence=np.exp(-clip_losses(chances, predicted[:, 0])),
    )


def node_results(
    candidate: Candidate, routing: Routing, labels: np.ndarray, taxonomy: Taxonomy
) -> list[NodeResult]:
    """Each node, parents first, with its figures on the validation clips that belong under it."""
    networks = {member.job.groups for member in candidate.nodes}
    return [
        NodeResult(
            name=taxonomy.node_name(split),
            sides=[list(side) for side in split],
            side_names=list(taxonomy.side_names(split)),
            named=taxonomy.attributes.side_names(split) is not None,
            own_network=bool(networks & {split, one_each(classes_of(split))}),
            val_clips=clips,
            val_accuracy=right,
        )
        for split, (clips, right) in _node_accuracies(routing, labels).items()
    ]


def with_test_figures(
    nodes: Sequence[NodeResult], routing: Routing, test: Outcomes
) -> list[NodeResult]:
    figures = _node_accuracies(routing, test.labels).items()
    completed = []
    for node, (split, (clips, right)) in zip(nodes, figures, strict=True):
        true_side, taken = (group_of(x, split) for x in (test.labels, test.predicted[:, 0]))
        errors = int(((true_side >= 0) & (taken >= 0) & (true_side != taken)).sum())
        update = {"test_clips": clips, "test_accuracy": right, "test_errors": errors}
        completed.append(node.model_copy(update=update))
    return completed


def pooled(folds: list[FoldResult], val: Outcomes, test: Outcomes, number: int) -> TreeResult:
    return TreeResult(
        number=number,
        folds=folds,
        test_clips=len(test.labels),
        test=test.summary(),
        intervals={name: interval(test.correct(name)) for name in CLASSIFIERS},
        against={
            name: paired_test(test.correct("fused"), test.correct(name)) for name in BASELINES
        },
        val=val.summary(),
    )


def _node_accuracies(
    routing: Routing, labels: np.ndarray
) -> Mapping[Split, tuple[int, float | None]]:
    figures = {}
    for split, decision in routing.decisions.items():
        sides = group_of(labels, split)
        clips = int((sides >= 0).sum())
        figures[split] = (
            clips,
            accuracy(decision[sides >= 0], sides[sides >= 0]) if clips else None,
        )
    return figures
