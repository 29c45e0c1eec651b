"""Stage 3: candidate nodes of many trees get networks, those that lose most clips first."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import optuna

from search_spaces.hyperparameters import (
    NODE_SETTINGS,
    SCREENED_SETTINGS,
    first_trials,
    suggest_node,
)
from search_spaces.spec import OWN_KINDS
from search_spaces.studies import completed, first_number, has_interrupted
from search_spaces.tree import Split, Tree, classes_of
from trainables.job import digest, group_of
from treesearch.evaluation.metrics import accuracy, clip_losses
from treesearch.evaluation.significance import clearly_best, sure_gain
from treesearch.model.fusion import columns_of, decide, log_softmax, outputs_for
from treesearch.search.context import FoldContext, Member
from treesearch.search.node_jobs import node_job, node_outputs
from treesearch.search.planner import FEWEST_STEPS, NODE_LENGTH, rounded_steps
from treesearch.search.team import Team
from treesearch.search.trials import member_of, run_trial, start_run
from treesearch.search.voters import Voter
from treesearch.workspace.record import TreePlan

_STARTUP_TRIALS = 3
_MOST_TRIALS_PER_NODE = 30
_CANDIDATES_PER_NETWORK = 3
_LATER_TREE_WEIGHT = 0.5
# A network's weight beside 1 for the voters. It stays at 0 unless another is clearly better.
_WEIGHTS = (0.0, 0.25, 0.5)


@dataclass(frozen=True, slots=True)
class Specialist:
    """A node's own network, and what the validation clips say of it."""

    voter: Voter
    weight: float
    """In a vote."""
    gain: float
    """The mean log-loss, over all validation clips, that it surely saves the voters."""

    @classmethod
    def judged(cls, voter: Voter, team: Team) -> Specialist:
        beneath = group_of(team.val.labels, voter.network.job.groups) >= 0
        losses = [_vote_losses(voter.network, team, weight) for weight in _WEIGHTS]
        units = team.val.units[beneath]
        best = clearly_best(losses, units)
        gain = sure_gain(losses[0] - losses[best], units) * beneath.mean()
        return cls(voter, _WEIGHTS[best], float(gain))

    @property
    def groups(self) -> Split:
        return self.voter.network.job.groups


class NodeStage:
    def __init__(self, context: FoldContext, plan: TreePlan, team: Team) -> None:
        self._context, self._plan, self._team = context, plan, team
        self._kind = context.spec.nodes.kind
        self._studies: dict[Split, optuna.Study] = {}

    def search(self, trees: Sequence[Tree], end: float) -> None:
        """Run trials for the nodes of `trees`, which come best first, until `end`."""
        context, plan = self._context, self._plan
        if not self._team.first_encoder or not (lost := self._clips_lost(trees)):
            return
        encoder, wanted = self._team.first_encoder.network, min(len(lost), plan.node_networks)
        tries = Counter({split: len(completed(self._study(split))) for split in self._tried()})
        # Every node that could join the tree gets a first trial, if that can be of any use.
        rounds = math.ceil(wanted / context.workers.slots)
        scoring = len(context.labels(context.subsets.val)) * plan.clip_seconds
        affordable = ((end - context.clock.used) / rounds - scoring) / plan.step_seconds
        steps, longest = rounded_steps(max(affordable, FEWEST_STEPS)), encoder.job.recipe.steps
        steps = min(
            steps, longest if self._kind in OWN_KINDS else rounded_steps(NODE_LENGTH * longest)
        )
        steps = plan.node_steps = plan.node_steps or steps
        required = wanted if self._kind in OWN_KINDS else 1
        seconds, most = steps * plan.step_seconds + scoring, context.spec.nodes.trials
        most = _MOST_TRIALS_PER_NODE * len(lost) if most is None else most
        interrupted = [split for split in tries if has_interrupted(self._study(split))]

        def next_trial() -> Callable[[], None] | None:
            while interrupted and not has_interrupted(self._study(interrupted[0])):
                del interrupted[0]
            late = tries.total() >= required and end - context.clock.used < 0.6 * seconds
            if tries.total() >= most or (late and not interrupted):
                return None
            split = interrupted[0] if interrupted else _neediest(lost, tries, wanted)
            if split not in tries:
                plan.tried_nodes = [*plan.tried_nodes, list(map(list, split))]
            tries[split] += 1
            deadline = context.clock.monotonic_at(end - scoring)
            return partial(self._train, encoder, split, self._study(split).ask(), steps, deadline)

        context.keep_busy(next_trial)

    def specialists(self) -> list[Specialist]:
        """Each node's best network, those that gain most first."""
        context = self._context
        best = (trial for split in self._tried() for trial in completed(self._study(split))[:1])
        members = filter(None, (member_of(context, trial) for trial in best))
        voters = (Voter.of_network(member, context.clips.skeleton) for member in members)
        judged = [Specialist.judged(voter, self._team) for voter in voters]
        return sorted(judged, key=lambda specialist: -specialist.gain)

    def _tried(self) -> list[Split]:
        return [tuple(map(tuple, split)) for split in self._plan.tried_nodes]

    def _train(
        self, encoder: Member, split: Split, trial: optuna.Trial, steps: int, deadline: float
    ) -> None:
        context = self._context
        settings = suggest_node(trial, context.spec)
        job = node_job(encoder, split, self._kind, settings, steps, first_number(trial))
        name = f"node {context.taxonomy.node_name(split)} #{trial.number}"
        shape = {"nodes.kind": self._kind, "node.classes": len(classes_of(split))}
        run = start_run(
            context, trial, "node", name, settings | shape | {"steps": job.recipe.steps}
        )
        trial.set_user_attr("node", context.taxonomy.node_name(split))
        run_trial(context, trial, run, job, deadline=deadline, judge=partial(self._judge, split))

    def _clips_lost(self, trees: Sequence[Tree]) -> dict[Split, float]:
        """The clips that each node is expected to send the wrong way, most first. Of splits that
        one network would serve, the one that has a study, or else loses most, stands for all."""
        team, lost = self._team, {}
        logits, labels = team.out_of_sample(log_softmax(team.pooled()))
        trained_on = self._context.labels(self._context.subsets.train)
        ranks = {s: rank for rank, tree in reversed(list(enumerate(trees))) for s in tree.splits()}
        for split, rank in ranks.items():
            sides = group_of(labels, split)
            trainable = len(set(group_of(trained_on, split)) - {-1}) > 1
            if trainable and (sides[: len(team.val.labels)] >= 0).any():
                beneath = logits[sides >= 0][:, classes_of(split)]
                losses = clip_losses(decide(beneath, columns_of(split)), sides[sides >= 0])
                lost[split] = (_LATER_TREE_WEIGHT if rank else 1) * (1 - np.exp(-losses)).sum()
        standing = {node_outputs(split, self._kind): split for split in self._tried()}
        distinct: dict[Split, float] = {}
        for split in sorted(lost, key=lost.__getitem__, reverse=True):
            own = standing.setdefault(node_outputs(split, self._kind), split)
            distinct.setdefault(own, lost[split])
        return dict(list(distinct.items())[: _CANDIDATES_PER_NETWORK * self._plan.node_networks])

    def _study(self, split: Split) -> optuna.Study:
        if split not in self._studies:
            context, node = self._context, digest(self._team.key, node_outputs(split, self._kind))
            known_good = first_trials(context.spec, NODE_SETTINGS + SCREENED_SETTINGS)[:1]
            first = [point | {"ms2l.mode": "off"} for point in known_good]
            name = f"{context.name}/nodes/{node}"
            self._studies[split] = context.study(name, first, _STARTUP_TRIALS)
        return self._studies[split]

    def _judge(self, split: Split, member: Member) -> tuple[float, float]:
        """The log-loss that the network leaves beneath the node, and its own accuracy there."""
        val, groups = self._team.val, member.job.groups
        votes = self._context.spec.fusion.methods[0] not in ("soft", "hard")
        loss = _vote_losses(member, self._team, _WEIGHTS[-1] if votes else math.inf).mean()
        sides = group_of(val.labels, split)
        logits = member.trained.scores.logits[val.places][sides >= 0]
        decisions = logits if groups == split else decide(logits, columns_of(split))
        return float(loss), accuracy(decisions, sides[sides >= 0])


def _neediest(lost: dict[Split, float], tries: Counter[Split], wanted: int) -> Split:
    """First each of the `wanted` nodes that lose most. After that, the node whose lost clips,
    divided by 2 for every trial that it has had, are the most."""
    untried = [split for split in list(lost)[:wanted] if not tries[split]]
    return untried[0] if untried else max(lost, key=lambda s: lost[s] * 0.5 ** tries[s])


def _vote_losses(member: Member, team: Team, weight: float) -> np.ndarray:
    """Over the network's outputs, for the validation clips beneath them, if it votes so."""
    groups, val = member.job.groups, team.val
    classes, outputs = classes_of(groups), group_of(val.labels, groups)
    own = member.trained.scores.logits[val.places][:, outputs_for(classes, groups)]
    kept = 1 / (1 + weight)
    logits = kept * team.pooled()[:, classes] + (1 - kept) * own / team.temperature()
    return clip_losses(decide(logits[outputs >= 0], columns_of(groups)), outputs[outputs >= 0])
