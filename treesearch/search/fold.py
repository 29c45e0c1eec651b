"""Runs the four stages on one fold."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np

from search_spaces.studies import completed
from search_spaces.tree import Tree
from treesearch.evaluation.metrics import accuracy, clip_losses
from treesearch.evaluation.outcomes import Outcomes
from treesearch.evaluation.significance import clearly_best
from treesearch.search.context import FoldContext, Member
from treesearch.search.fold_result import node_results, outcomes_of, with_test_figures
from treesearch.search.importance import importances, trial_points
from treesearch.search.stages.encoders import best_encoders, encoder_study, search_encoders
from treesearch.search.stages.nodes import NodeStage
from treesearch.search.stages.pareto import pareto_choice
from treesearch.search.stages.refit import Refit
from treesearch.search.stages.selection import (
    Candidate,
    Choice,
    best_ensemble,
    best_fusions,
    with_baselines,
)
from treesearch.search.stages.structures import finalists, search_structures
from treesearch.search.trials import member_of
from treesearch.tracking.logged_results import log_finalist
from treesearch.workspace.record import TreePlan
from treesearch.workspace.tree_result import FoldResult


@dataclass(frozen=True, slots=True, kw_only=True)
class FinishedFold:
    result: FoldResult
    refitted: Choice
    val: Outcomes
    test: Outcomes


def search_fold(
    context: FoldContext, plan: TreePlan, rows: np.ndarray, title: str
) -> FinishedFold:
    """`rows` are the clips' places in the dataset. Stages that the plan has done are skipped."""
    subsets, spec = context.subsets, context.spec
    labels = context.labels(subsets.val)

    def stage(number: int, name: str, work: Callable[[], object]) -> None:
        if name not in plan.done:
            context.progress.stage(f"{title}{number}/4 {name}", new_fold=number == 1)
            work()
            plan.done.append(name)

    study = encoder_study(context, plan)

    def team() -> list[Member]:
        """The voters as they stood when the structure search began."""
        jobs = {trial.user_attrs["job_key"]: trial for trial in completed(study)}
        members = [member for job in plan.team if (member := member_of(context, jobs[job]))]
        if not members or members[0].job.key != plan.team[0]:
            members = list(best_ensemble(best_encoders(context, study, plan.voters), labels))
            plan.team = [member.job.key for member in members]
            plan.done = [name for name in plan.done if name == "encoders"]
        return members

    @cache
    def trees_and_nodes() -> tuple[Member, Sequence[Tree], int, NodeStage]:
        members = team()
        first = members[0]
        stage(2, "structures", lambda: search_structures(context, plan, first.trained))
        trees, scored = finalists(context, first.trained)
        nodes = NodeStage(context, plan, members, trees)
        stage(3, "nodes", nodes.search)
        return first, trees, scored, nodes

    stage(1, "encoders", lambda: search_encoders(context, plan, study, trees_and_nodes))
    first, trees, trees_scored, nodes = trees_and_nodes()

    context.progress.stage(f"{title}4/4 fusion")
    ranked = best_encoders(context, study, 2 * plan.voters)
    best = best_ensemble(ranked[: plan.voters], labels)
    voters = [first, *(m for m in best if m.job.key != first.job.key)][: len(best)]
    options = best_fusions(
        trees, voters, nodes.best_networks(), labels, spec.fusion.methods, plan.node_networks
    )
    chosen = clearly_best([losses for _, losses in options])
    candidates = [candidate for candidate, _ in options]
    candidates[chosen], front = pareto_choice(
        candidates, chosen, labels, context.taxonomy.attributes, spec.fusion.cost_weight
    )
    choice = with_baselines(candidates[chosen], ranked, labels)
    routing = choice.candidate.routing()
    val = outcomes_of(choice, routing, rows[context.clips.subsets[subsets.val]], labels)
    val_nodes = node_results(choice.candidate, routing, labels, context.taxonomy)
    context.progress.best("tree", val.summary()["fused"], val.summary()["fused_log_loss"])

    refitted = Refit(
        context=context,
        plan=plan,
        train=subsets.train_and_val,
        score=subsets.test,
        end=plan.ends["fusion"],
    ).of(choice)
    routing = refitted.candidate.routing()
    test_rows = rows[context.clips.subsets[subsets.test]]
    test = outcomes_of(refitted, routing, test_rows, context.labels(subsets.test))
    result = FoldResult(
        name=context.name,
        clips={p: len(context.labels(getattr(subsets, p))) for p in ("train", "val", "test")},
        tree=[child.to_nested() for child in choice.candidate.tree.children],
        fusion=asdict(choice.candidate.fusion),
        size=plan.size,
        encoders=len(choice.candidate.encoders),
        ensemble=len(choice.ensemble),
        training_seconds=_training_seconds(choice, refitted),
        nodes=with_test_figures(val_nodes, routing, test),
        val=val.summary(),
        test=test.summary(),
        trees_scored=trees_scored,
        trials=trial_points(study),
        importance=importances(study),
        front=front,
    )
    for number, candidate in enumerate(candidates):
        _log(context, number, candidate, result if number == chosen else None)
    return FinishedFold(result=result, refitted=refitted, val=val, test=test)


def _training_seconds(*choices: Choice) -> dict[str, float]:
    return {
        "fused": sum(choice.candidate.seconds for choice in choices),
        "flat": sum(choice.ensemble[0].trained.seconds for choice in choices),
        "flat_ensemble": sum(m.trained.seconds for choice in choices for m in choice.ensemble),
    }


def _log(
    context: FoldContext,
    number: int,
    candidate: Candidate,
    chosen: FoldResult | None,
) -> None:
    labels, routing = context.labels(context.subsets.val), candidate.routing()
    fusion = {f"fusion.{name}": value for name, value in asdict(candidate.fusion).items()}
    shape = {"tree.encoders": len(candidate.encoders), "tree.node_networks": len(candidate.nodes)}
    name = f"tree {number + 1}{' (chosen)' if chosen else ''}"
    run = context.tracker.child("tree", context.name, name, fusion | shape)
    run.log_metrics(
        {
            "val/log_loss": float(clip_losses(routing.log_probabilities(), labels).mean()),
            "val/accuracy": accuracy(routing.scores(candidate.fusion.method == "hard"), labels),
            "tree/cost": candidate.cost,
            "tree/mean_depth": candidate.tree.mean_depth(),
            "training_seconds": candidate.seconds,
        }
    )
    nodes = chosen.nodes if chosen else node_results(candidate, routing, labels, context.taxonomy)
    log_finalist(run, nodes, chosen)
