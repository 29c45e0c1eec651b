"""Refits what a fold has selected, scores it on the test clips, and describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from sklearn.metrics import top_k_accuracy_score

from search_spaces.tree import Split, classes_of
from trainables.job import group_of
from treesearch.evaluation.graded import graded_points
from treesearch.evaluation.metrics import accuracy, clip_losses, recalls
from treesearch.evaluation.outcomes import Outcomes
from treesearch.model.fusion import Routing, one_each
from treesearch.search.candidate import Candidate, Choice
from treesearch.search.context import FoldContext
from treesearch.search.fold import Selected
from treesearch.search.frozen import freeze
from treesearch.search.importance import effects_in, importances, trial_points
from treesearch.search.stages.encoders import screening_study
from treesearch.search.stages.pareto import front
from treesearch.search.taxonomy import Taxonomy
from treesearch.search.voters import Voter
from treesearch.tracking.logged_results import log_finalist
from treesearch.workspace.record import TreePlan
from treesearch.workspace.tree_result import FoldResult, NodeResult, VoterResult

_TOP = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class FinishedFold:
    result: FoldResult
    refitted: Choice
    val: Outcomes
    test: Outcomes
    probabilities: np.ndarray
    """Of the test clips."""


def finish_fold(
    context: FoldContext, selected: Selected, plan: TreePlan | None, rows: np.ndarray
) -> FinishedFold:
    """`rows` are the clips' places in the dataset. A frozen fold has no plan."""
    subsets, choice, team = context.subsets, selected.choice, selected.team

    def outcomes(own: Choice, subset: str) -> tuple[Routing, Outcomes]:
        routing, places = own.candidate.routing(), context.clips.subsets[subset]
        return routing, _outcomes(own, routing, rows[places], context.labels(subset))

    routing, val = outcomes(choice, subsets.val)
    val_nodes = node_results(choice.candidate, routing, val.labels, context.taxonomy)
    context.progress.best("tree", val.summary()["fused"], val.summary()["fused_log_loss"])
    refitted = selected.refit(choice, subsets.train_and_val, plan.ends["fusion"] if plan else 0)
    routing, test = outcomes(refitted, subsets.test)
    candidate, study, chances = (
        choice.candidate,
        selected.encoders,
        np.exp(routing.log_probabilities()),
    )
    counts = np.bincount(context.labels(subsets.train_and_val), minlength=chances.shape[1])
    flat, spec = choice.flat.voters[0], context.spec
    screening = screening_study(context) if study else None
    costs = routing.asked @ choice.costs
    result = FoldResult(
        name=context.name,
        clips={p: len(context.labels(getattr(subsets, p))) for p in ("train", "val", "test")},
        tree=[child.to_nested() for child in candidate.tree.children],
        fusion=asdict(candidate.fusion),
        size=plan.size if plan else "frozen",
        encoders=sum(bool(voter.member) for voter in candidate.voters),
        ensemble=len(choice.ensemble.voters),
        voters=_voter_results(selected),
        training_seconds=_training_seconds(choice, refitted),
        cost={
            "fused": costs.mean(),
            "flat_ensemble": sum(v.operations for v in choice.ensemble.voters) / flat.operations,
        },
        nodes=_with_test_figures(val_nodes, routing, test, costs),
        val=val.summary(),
        test=test.summary() | _beyond_accuracy(chances, test.labels, counts),
        graded=graded_points(
            candidate.tree,
            choice.thresholds,
            choice.refusal_thresholds,
            chances,
            test.predicted[:, 0],
            test.labels,
        ),
        untrained=[context.taxonomy.classes[label] for label in np.flatnonzero(counts == 0)],
        trees_scored=selected.trees_scored,
        trials=trial_points(study) if study else [],
        importance=importances(study) if study else {},
        effects=effects_in(study, spec) if study and spec.encoders.equal_steps else [],
        screening=trial_points(screening) if screening else [],
        screening_effects=effects_in(screening, spec) if screening else [],
        front=front(
            selected.finalists,
            candidate,
            team,
            context.taxonomy.attributes,
            spec.fusion.cost_weight,
        ),
        caveats=_caveats(context, selected, plan),
        frozen=freeze(context, team, choice, refitted),
    )
    _log(context, selected, result)
    return FinishedFold(
        result=result, refitted=refitted, val=val, test=test, probabilities=chances
    )


def node_results(
    candidate: Candidate, routing: Routing, labels: np.ndarray, taxonomy: Taxonomy
) -> list[NodeResult]:
    """Each node, parents first, with its figures on the validation clips that belong under it."""
    networks = {node.network.job.groups for node in candidate.nodes}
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
        for split, (clips, right, _) in _node_accuracies(routing, labels).items()
    ]


def _outcomes(choice: Choice, routing: Routing, rows: np.ndarray, labels: np.ndarray) -> Outcomes:
    """The oracle is told each clip's side of the root, as in the paper's Tables 1 and 3."""
    fused = routing.scores(hard=choice.candidate.fusion.method == "hard")
    flat, ensemble = choice.flat.log_probabilities(), choice.ensemble.log_probabilities()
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


def _beyond_accuracy(
    chances: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> dict[str, float]:
    figures = {"majority": float(np.mean(labels == counts.argmax()))}
    if len(counts) > 2 * _TOP:
        figures["top5"] = top_k_accuracy_score(labels, chances, k=_TOP, labels=range(len(counts)))
    return figures


def _with_test_figures(
    nodes: Sequence[NodeResult], routing: Routing, test: Outcomes, costs: np.ndarray
) -> list[NodeResult]:
    figures, done = _node_accuracies(routing, test.labels).items(), []
    for node, (split, (clips, right, balanced)) in zip(nodes, figures, strict=True):
        true_side, taken = (group_of(x, split) for x in (test.labels, test.predicted[:, 0]))
        update = {
            "test_clips": clips,
            "test_accuracy": right,
            "test_balanced_accuracy": balanced,
            "test_majority": np.bincount(true_side + 1)[1:].max() / clips if clips else None,
            "test_errors": int(((true_side >= 0) & (taken >= 0) & (true_side != taken)).sum()),
            "test_cost": float(costs[true_side >= 0].mean()) if clips else None,
        }
        done.append(node.model_copy(update=update))
    return done


def _node_accuracies(
    routing: Routing, labels: np.ndarray
) -> Mapping[Split, tuple[int, float | None, float | None]]:
    """The clips beneath each node, its accuracy on them, and its mean recall of its sides."""
    figures: dict[Split, tuple[int, float | None, float | None]] = {}
    for split, decision in routing.decisions.items():
        sides = group_of(labels, split)
        sides, taken = sides[sides >= 0], decision[sides >= 0].argmax(axis=1)
        figures[split] = (0, None, None)
        if len(sides):
            balanced = np.mean(list(recalls(taken, sides).values()))
            figures[split] = len(sides), float(np.mean(taken == sides)), float(balanced)
    return figures


def _voter_results(selected: Selected) -> list[VoterResult]:
    choice, val = selected.choice, selected.team.val
    voters, weights = choice.candidate.voters, choice.candidate.fusion.mixtures[-1]
    says = np.array([w * val.logits(v).std() for v, w in zip(voters, weights, strict=True)])
    return [
        VoterResult(
            kind="encoder" if voter.member else "ridge",
            share=say / says.sum(),
            cost=cost,
            val_log_loss=val.losses(voter).mean(),
            val_accuracy=accuracy(val.logits(voter), val.labels),
            is_flat_model=voter is choice.flat.voters[0],
            settings=voter.member.settings if voter.member else {},
        )
        for voter, say, cost in zip(voters, says, choice.costs, strict=False)
    ]


def _training_seconds(*choices: Choice) -> dict[str, float]:
    def total(voters: Sequence[Voter]) -> float:
        return sum(voter.seconds for voter in voters)

    return {
        "fused": sum(choice.candidate.seconds for choice in choices),
        "flat": sum(total(choice.flat.voters) for choice in choices),
        "flat_ensemble": sum(total(choice.ensemble.voters) for choice in choices),
    }


def _caveats(context: FoldContext, selected: Selected, plan: TreePlan | None) -> list[str]:
    """Where the search did less than it was asked to."""
    asked, study, caveats = context.spec.encoders.trials, selected.encoders, []
    trials = study.get_trials(deepcopy=False) if study else []
    ran = sum(trial.state.name in ("COMPLETE", "PRUNED") for trial in trials)
    if plan and plan.shortfall:
        caveats.append(f"The ridge model decides alone. {plan.shortfall}")
    elif plan and not selected.team.first_encoder:
        caveats.append(
            "The ridge model decides alone: in this budget, no network learned enough to vote."
        )
    if plan and asked and ran < asked:
        caveats.append(f"Only {ran} of the {asked} encoder trials that were asked for were run.")
    if len(selected.choice.ensemble.voters) == 1:
        caveats.append("The flat ensemble has one member, so it is the flat model.")
    return caveats


def _log(context: FoldContext, selected: Selected, result: FoldResult) -> None:
    labels, flat = context.labels(context.subsets.val), selected.choice.flat.voters[0]
    for voter in result.voters:
        if voter.kind == "ridge":
            run = context.tracker.child("ridge", context.name, "ridge", {})
            run.log_metrics(
                {"val/log_loss": voter.val_log_loss, "val/accuracy": voter.val_accuracy}
            )
            run.end("trained")
    for number, candidate in enumerate(selected.finalists, start=1):
        chosen, routing = candidate is selected.choice.candidate, candidate.routing()
        params = {
            "fusion.method": candidate.fusion.method,
            "fusion.sureness": candidate.fusion.sureness,
            "tree.voters": len(candidate.voters),
            "tree.node_networks": len(candidate.nodes),
        }
        name = f"tree {number}{' (chosen)' * chosen}"
        run = context.tracker.child("tree", context.name, name, params)
        run.log_metrics(
            {
                "val/log_loss": clip_losses(routing.log_probabilities(), labels).mean(),
                "val/accuracy": np.mean(candidate.predicted(routing) == labels),
                "tree/cost": (routing.asked @ candidate.costs(flat)).mean(),
                "tree/mean_depth": candidate.tree.mean_depth(),
                "training_seconds": candidate.seconds,
            }
        )
        if chosen:
            log_finalist(run, result.nodes, result)
        else:
            log_finalist(run, node_results(candidate, routing, labels, context.taxonomy), None)
