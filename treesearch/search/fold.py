"""Runs the four stages on one fold, or trains its frozen winner again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import optuna

from search_spaces.tree import Tree
from treesearch.errors import UserError
from treesearch.search.budget import parse_budget
from treesearch.search.candidate import Candidate, Choice
from treesearch.search.context import FoldContext, Member
from treesearch.search.frozen import FrozenFold, Replay
from treesearch.search.pace import budget_for
from treesearch.search.stages.encoders import best_encoders, encoder_study, search_encoders
from treesearch.search.stages.nodes import NodeStage, Specialist
from treesearch.search.stages.refit import Refit
from treesearch.search.stages.selection import (
    best_fusion,
    clearly_best_of,
    flat_ensemble,
    with_baselines,
)
from treesearch.search.stages.structures import StructureStage, finalists
from treesearch.search.team import Team
from treesearch.workspace.record import TreePlan

_SOUND_STEPS = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Selected:
    """All that a fold has decided. No test clip has had a part in it."""

    choice: Choice
    team: Team
    finalists: Sequence[Candidate]
    trees_scored: int
    encoders: optuna.Study | None
    refit: Callable[[Choice, str, float], Choice]
    """Trains a choice on a subset by a time, and has it score the test clips."""


def search_fold(context: FoldContext, plan: TreePlan, title: str) -> Selected:
    """Stages that the plan has done are skipped."""
    context.progress.stage(f"{title}stage 1 of 4: encoders", new_fold=True)
    study, encoders = None, []
    if plan.voters:
        if "encoders" not in plan.done:
            search_encoders(context, plan)
            plan.done.append("encoders")
            # Time that was too short for one more trial is of most use to the refit.
            spare = max(plan.ends["encoders"] - context.clock.used, 0)
            plan.ends = {s: end - spare * (s != "fusion") for s, end in plan.ends.items()}
        study = encoder_study(context, plan)
        encoders = best_encoders(context, study, 2 * plan.voters)
    if not context.ridge:
        _check_trained(context, plan, encoders)
    team = Team.chosen(context, encoders, plan.voters)
    if plan.team != team.key:
        plan.team, plan.tried_nodes = team.key, []
        plan.done = [name for name in plan.done if not name.startswith("nodes")]

    structures = StructureStage(context, team)
    trees, specialists = _trees_and_nodes(context, plan, structures, team, title)
    context.progress.stage(f"{title}stage 4 of 4: fusion")
    options = [
        best_fusion(context, tree, team, specialists, plan.node_networks)
        for tree in finalists(context, trees)
    ]
    candidate = clearly_best_of(options, team)

    def refit(choice: Choice, train: str, end: float) -> Choice:
        return Refit(context=context, plan=plan, train=train, end=end).of(choice)

    return Selected(
        choice=with_baselines(candidate, team, flat_ensemble(candidate, team)),
        team=team,
        finalists=options,
        trees_scored=structures.trees_scored,
        encoders=study,
        refit=refit,
    )


def repeat_fold(context: FoldContext, frozen: FrozenFold, title: str) -> Selected:
    """Only the weights of the votes are fitted anew, on this run's validation scores."""
    context.progress.stage(f"{title}the frozen networks", new_fold=True)
    replay = Replay(context, frozen)
    team = replay.team()
    specialists = [Specialist.judged(voter, team) for voter in replay.nodes(team)]
    fusion = context.spec.fusion.model_copy(update={"methods": [replay.method]})
    context = replace(context, spec=context.spec.model_copy(update={"fusion": fusion}))
    candidate = best_fusion(context, replay.tree, team, specialists, len(specialists))
    return Selected(
        choice=with_baselines(candidate, team, [*team.voters, *team.reserves]),
        team=team,
        finalists=[candidate],
        trees_scored=1,
        encoders=None,
        refit=lambda choice, train, _: replay.refit(choice, train),
    )


def _check_trained(context: FoldContext, plan: TreePlan, encoders: Sequence[Member]) -> None:
    """Without the ridge model to fall back on, starved networks would be the whole result."""
    steps = max(member.trained.curve[-1].steps for member in encoders)
    if steps < (enough := min(plan.most_steps / 2, _SOUND_STEPS)):
        budget = budget_for(parse_budget(context.spec.budget) * enough / steps, context.clock.used)
        raise UserError(
            f"The budget let no network train for more than {steps} steps, which is too few. "
            f"Go on with --budget {budget} or more."
        )


def _trees_and_nodes(
    context: FoldContext, plan: TreePlan, structures: StructureStage, team: Team, title: str
) -> tuple[list[Tree], list[Specialist]]:
    """By turns, trees propose nodes, and the gains of the nodes' networks reprice the trees."""
    nodes, ends, rounds = NodeStage(context, plan, team), plan.ends, plan.node_rounds
    thinking = (ends["structures"] - ends["encoders"]) / (rounds + 0.5)
    turn = (ends["nodes"] - ends["encoders"] - thinking / 2) / rounds

    def search_trees(end: float) -> list[Tree]:
        gains = {s.groups: s.gain for s in nodes.specialists() if s.gain}
        return structures.search(gains, end)

    for number in range(rounds):
        start, done = ends["encoders"] + number * turn, f"nodes {number + 1}"
        if done in plan.done:
            continue
        context.progress.stage(f"{title}stage 2 of 4: structures")
        trees = search_trees(start + thinking)
        context.progress.stage(f"{title}stage 3 of 4: nodes")
        nodes.search(trees, start + turn)
        plan.done.append(done)
    return search_trees(ends["nodes"]), nodes.specialists()
