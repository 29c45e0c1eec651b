"""Stage 4, second half: train the chosen networks on more clips, by a rule fixed beforehand.

Every encoder, the baselines' too, goes on from its weights for the same number of seconds. Node
networks are then trained again on the first encoder, and heads are fitted again on its features.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainables.job import Job
from treesearch.errors import TrainingFailedError, UserError
from treesearch.search.context import FoldContext, Member
from treesearch.search.heads import HeadFitter
from treesearch.search.node_jobs import continued
from treesearch.search.planner import FEWEST_STEPS, REFIT_LENGTH, REFIT_NODE_SHARE
from treesearch.search.stages.selection import Choice, fit_heads
from treesearch.workspace.record import TreePlan

_HANDOVER_SECONDS = 0.25


@dataclass(frozen=True, slots=True, kw_only=True)
class Refit:
    context: FoldContext
    plan: TreePlan
    train: str
    score: str
    end: float

    def of(self, choice: Choice) -> Choice:
        candidate = choice.candidate
        # A node that does not sit on the first encoder goes on from its own weights too.
        on_frozen_trunk = [node for node in candidate.nodes if node.job.freeze_statistics]
        members = (*candidate.encoders, *choice.ensemble, *candidate.nodes)
        free = list({m.trained.key: m for m in members if not m.job.freeze_statistics}.values())
        left = self.end - self.context.clock.used
        wanted = self._rounds(on_frozen_trunk) * max(
            (node.trained.seconds + self._overhead(node) for node in on_frozen_trunk), default=0
        )
        free_end = self.end - min(wanted, REFIT_NODE_SHARE * left)
        most_steps = math.ceil(REFIT_LENGTH * self.plan.most_steps)
        after = self._train(free, [continued(m, most_steps) for m in free], free_end)
        first = after[0].trained
        after += self._train(
            on_frozen_trunk, [replace(m.job, start=first.key) for m in on_frozen_trunk], self.end
        )
        refitted = {
            old.trained.key: new for old, new in zip([*free, *on_frozen_trunk], after, strict=True)
        }

        def again(before: Sequence[Member]) -> list[Member]:
            return [refitted[member.trained.key] for member in before]

        candidate = replace(
            candidate,
            encoders=again(candidate.encoders),
            nodes=again(candidate.nodes),
            heads=fit_heads(candidate.tree, HeadFitter(first)),
            cross_fitted=None,
        )
        return replace(choice, candidate=candidate, ensemble=again(choice.ensemble))

    def _train(self, before: Sequence[Member], jobs: list[Job], end: float) -> list[Member]:
        """Train each job for its own steps, or for as many as its share of the time buys."""
        if not jobs:
            return []
        context, slots = self.context, self.context.workers.slots
        began = context.clock.used
        share = (end - began) / self._rounds(before)
        # Kept in the record, so that a resumed search asks for the same networks.
        planned = self.plan.refit_steps.setdefault(self.train, {})
        for member, job in zip(before, jobs, strict=True):
            affordable = int((share - self._overhead(member)) / member.step_seconds)
            planned.setdefault(
                member.trained.key, min(job.recipe.steps, max(affordable, FEWEST_STEPS))
            )

        def train(number: int) -> Member:
            member, job = before[number], jobs[number]
            steps = planned[member.trained.key]
            # At the full rate, a short refit would undo more of a long training than it redid.
            rate = job.recipe.learning_rate * min(1, 2 * steps / member.job.recipe.steps)
            recipe = replace(job.recipe, steps=steps, learning_rate=rate)
            job = replace(job, recipe=recipe, train=self.train, score=self.score, validate=False)
            due = began + share * (number // slots + 1) - self._overhead(member)
            # Running a little late costs less than it would to lose the fit's last steps.
            deadline = context.clock.monotonic_at(due + 0.02 * share)
            try:
                trained = context.workers.train(job, deadline)
            except TrainingFailedError as error:
                raise UserError(
                    f"The refit failed. {error} Lower recipe.learning_rate."
                ) from error
            assert trained
            return Member(job, trained)

        return context.in_parallel(train, list(range(len(jobs))))

    def _rounds(self, members: Sequence[Member]) -> int:
        return math.ceil(len(members) / self.context.workers.slots)

    def _overhead(self, member: Member) -> float:
        clips = len(self.context.labels(self.score)) + len(member.trained.sample_labels)
        return _HANDOVER_SECONDS + clips * self.plan.clip_seconds
