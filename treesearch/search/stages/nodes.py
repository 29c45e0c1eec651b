"""Stage 3: the finalists' nodes get networks of their own, those that lose most clips first."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import optuna

from search_spaces.hyperparameters import NODE_SETTINGS, first_trials, suggest_node
from search_spaces.spec import OWN_KINDS
from search_spaces.studies import completed, first_number
from search_spaces.tree import Split, Tree, classes_of
from trainables.job import digest, group_of
from treesearch.evaluation.calibration import flat_temperature
from treesearch.evaluation.metrics import accuracy, clip_losses
from treesearch.model.fusion import columns_of, decide, log_softmax, one_each
from treesearch.search.context import FoldContext, Member
from treesearch.search.node_jobs import node_job
from treesearch.search.planner import FEWEST_STEPS, rounded_steps
from treesearch.search.trials import member_of, run_trial
from treesearch.workspace.record import TreePlan

# A node trial's steps, beside an encoder's: it starts from a trained network.
_LENGTH = 0.25
_STARTUP_TRIALS = 3
_MOST_TRIALS_PER_NODE = 30
_CANDIDATES_PER_NETWORK = 3
_LATER_FINALIST_WEIGHT = 0.5


class NodeStage:
    def __init__(
        self, context: FoldContext, plan: TreePlan, voters: Sequence[Member], trees: Sequence[Tree]
    ) -> None:
        self._context, self._plan, self._encoder = context, plan, voters[0]
        self._labels = context.labels(context.subsets.val)
        self._train_labels = context.labels(context.subsets.train)
        logits = np.mean([voter.trained.scores.logits for voter in voters], axis=0)
        self._temperature = flat_temperature(logits, self._labels)
        self._lost = self._clips_lost(logits / self._temperature, trees)
        self._studies: dict[Split, optuna.Study] = {}

    def search(self) -> None:
        context, spec, end = self._context, self._context.spec.nodes, self._plan.ends["nodes"]
        if not self._lost:
            return
        tries = Counter({split: len(completed(self._study(split))) for split in self._lost})
        # Every candidate can have a first trial, unless the stage is too short to be of use.
        rounds = -(-min(len(self._lost), self._plan.node_networks) // context.workers.slots)
        scoring = len(self._labels) * self._plan.clip_seconds
        affordable = ((end - context.clock.used) / rounds - scoring) / self._encoder.step_seconds
        longest, required = self._encoder.job.recipe.steps, 1
        if spec.kind in OWN_KINDS:
            required = min(len(self._lost), self._plan.node_networks)
            steps = min(rounded_steps(max(affordable, FEWEST_STEPS)), longest)
        else:
            steps = rounded_steps(min(max(affordable, FEWEST_STEPS), _LENGTH * longest))
        seconds = steps * self._encoder.step_seconds + scoring

        most_trials = (
            _MOST_TRIALS_PER_NODE * len(self._lost) if spec.trials is None else spec.trials
        )

        def next_trial() -> Callable[[], None] | None:
            late = tries.total() >= required and end - context.clock.used < 0.6 * seconds
            if late or tries.total() >= most_trials:
                return None
            split = self._next(tries)
            tries[split] += 1
            deadline = context.clock.monotonic_at(end - scoring)
            return partial(self._train, split, self._study(split).ask(), steps, deadline)

        context.keep_busy(next_trial)

    def best_networks(self) -> dict[Split, Member]:
        """Each node's best network, for the nodes that have one, those that lose most first."""
        best = {split: completed(self._study(split))[:1] for split in self._lost}
        members = {s: member_of(self._context, trials[0]) for s, trials in best.items() if trials}
        return {split: member for split, member in members.items() if member}

    def _train(self, split: Split, trial: optuna.Trial, steps: int, deadline: float) -> None:
        context, kind = self._context, self._context.spec.nodes.kind
        settings = suggest_node(trial, context.spec)
        job = node_job(self._encoder, split, kind, settings, steps, first_number(trial))
        name = f"node {context.taxonomy.node_name(split)} #{trial.number}"
        params = {"nodes.kind": kind, "node.classes": len(classes_of(split)), "steps": steps}
        run = context.tracker.child("node", context.name, name, settings | params)
        run_trial(context, trial, run, job, deadline=deadline, judge=partial(self._judge, split))

    def _next(self, tries: Counter[Split]) -> Split:
        """The nodes that can end up in a tree each get a trial. Then each trial halves a claim."""
        for split in list(self._lost)[: self._plan.node_networks]:
            if not tries[split]:
                return split
        return max(self._lost, key=lambda split: self._lost[split] / 2 ** min(tries[split], 500))

    def _clips_lost(self, logits: np.ndarray, trees: Sequence[Tree]) -> dict[Split, float]:
        """The validation clips that each node is expected to send the wrong way, most first."""
        lost = {}
        for rank, tree in reversed(list(enumerate(trees))):
            for split in tree.splits():
                sides = group_of(self._labels, split)
                trainable = len(set(group_of(self._train_labels, split)) - {-1}) > 1
                if trainable and (sides >= 0).any():
                    beneath = logits[sides >= 0][:, classes_of(split)]
                    losses = clip_losses(decide(beneath, columns_of(split)), sides[sides >= 0])
                    weight = _LATER_FINALIST_WEIGHT if rank else 1.0
                    lost[split] = weight * float((1 - np.exp(-losses)).sum())
        distinct = {self._outputs(split): split for split in sorted(lost, key=lost.__getitem__)}
        ranked = sorted(distinct.values(), key=lost.__getitem__, reverse=True)
        return {
            split: lost[split]
            for split in ranked[: _CANDIDATES_PER_NETWORK * self._plan.node_networks]
        }

    def _outputs(self, split: Split) -> Split:
        """A class-aware network serves every split of its classes."""
        class_aware = self._context.spec.nodes.kind == "class_aware"
        return one_each(classes_of(split)) if class_aware else split

    def _study(self, split: Split) -> optuna.Study:
        if split not in self._studies:
            node = digest(self._encoder.trained.key, self._outputs(split))
            name = f"{self._context.name}/nodes/{node}"
            known_good = first_trials(self._context.spec, NODE_SETTINGS)[:1]
            self._studies[split] = self._context.study(name, known_good, _STARTUP_TRIALS)
        return self._studies[split]

    def _judge(self, split: Split, member: Member) -> tuple[float, float]:
        """The log-loss over the network's outputs, and the accuracy of the node's own decision."""
        groups = member.job.groups
        outputs = group_of(self._labels, groups)
        logits = member.trained.scores.logits[outputs >= 0] / self._temperature
        decisions = logits if groups == split else decide(logits, columns_of(split))
        loss = clip_losses(log_softmax(logits), outputs[outputs >= 0]).mean()
        return float(loss), accuracy(decisions, group_of(self._labels, split)[outputs >= 0])
