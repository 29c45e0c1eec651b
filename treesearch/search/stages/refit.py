"""Stage 4, second half: train the chosen networks on more clips, by a rule fixed beforehand.

Every encoder, the baselines' too, goes on from its weights for the same number of seconds, on
several workers if it is long. Node networks that share the first encoder's trunk are then trained
again on its new weights.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainables.job import Job
from treesearch.errors import TrainingFailedError, UserError
from treesearch.search.candidate import Choice
from treesearch.search.context import FoldContext, Member
from treesearch.search.node_jobs import continued
from treesearch.search.pace import Pace, speed_up
from treesearch.search.planner import FEWEST_STEPS, REFIT_LENGTH, REFIT_NODE_SHARE
from treesearch.search.voters import Voter
from treesearch.workspace.record import TreePlan

_HANDOVER_SECONDS = 0.25


@dataclass(frozen=True, slots=True, kw_only=True)
class Refit:
    context: FoldContext
    plan: TreePlan
    train: str
    end: float

    def of(self, choice: Choice) -> Choice:
        """Its parts, having learned from `train` and scored the test clips."""
        members = [part.member for part in choice.parts if part.member]
        on_trunk = [member for member in members if member.job.freeze_statistics]
        free = [member for member in members if not member.job.freeze_statistics]
        most_steps = math.ceil(REFIT_LENGTH * self.plan.most_steps)
        shards = self._most_shards(free, most_steps)
        if self.context.is_last:
            self.context.workers.keep_only(max(len(free) * shards, len(on_trunk)))
        left = self.end - self.context.clock.used
        wanted = self._rounds(on_trunk) * max(
            (node.trained.seconds + self._overhead() for node in on_trunk), default=0
        )
        allowed = REFIT_NODE_SHARE * left
        if shards > 1:  # More workers make the encoders quicker, but not the nodes.
            alone = most_steps * max(member.step_seconds for member in free)
            allowed = max(allowed, left - alone / speed_up(shards) - self._overhead())
        free_end = self.end - min(wanted, allowed)
        after = self._train(free, [continued(m, most_steps) for m in free], free_end, shards)
        jobs = [replace(m.job, start=after[str(m.job.start)].trained.key) for m in on_trunk]
        after |= self._train(on_trunk, jobs, self.end)
        return with_refitted(self.context, choice, after, self.train)

    def _train(
        self, before: Sequence[Member], jobs: list[Job], end: float, shards: int = 1
    ) -> dict[str, Member]:
        """Train each job for its own batches, or for as many as its share of the time buys."""
        context, slots = self.context, self.context.workers.slots
        began = context.clock.used
        share = (end - began) / max(self._rounds(before), 1)
        # Kept in the record, so that a resumed search asks for the same networks.
        planned = self.plan.refit_steps.setdefault(self.train, {})
        planned_shards = self.plan.refit_shards.setdefault(self.train, {})
        for member, job in zip(before, jobs, strict=True):
            if (key := member.trained.key) not in planned:
                alone = (share - self._overhead()) / member.step_seconds
                batches = min(job.recipe.steps, int(alone * speed_up(shards)))
                enough = (n for n in range(1, shards) if alone * speed_up(n) >= batches)
                planned_shards[key] = own = next(enough, shards)
                planned[key] = min(job.recipe.steps, max(batches // own, FEWEST_STEPS))

        def train(number: int) -> Member:
            member, job = before[number], jobs[number]
            key = member.trained.key
            recipe = replace(job.recipe, steps=planned[key], shards=planned_shards.get(key, 1))
            # At the full rate, a short refit would undo more of a long training than it redid.
            rate = recipe.learning_rate * min(1, 2 * recipe.batches / member.job.recipe.batches)
            job = replace(job, recipe=replace(recipe, learning_rate=rate))
            due = began + share * (number // slots + 1) - self._overhead()
            # Running a little late costs less than it would to lose the fit's last steps.
            deadline = context.clock.monotonic_at(due + 0.02 * share)
            return trained_on(context, job, self.train, context.subsets.test, deadline, len(jobs))

        after = context.in_parallel(train, list(range(len(jobs))))
        return {old.trained.key: new for old, new in zip(before, after, strict=True)}

    def _most_shards(self, members: Sequence[Member], batches: int) -> int:
        """The same for all, so that the baselines get what the tree gets."""
        if not members:
            return 1
        pace = Pace(self.plan.step_seconds, members[0].job.recipe.batch_size)
        workers = self.context.workers.slots // len(members)
        return pace.most_shards(batches, self.context.workload.train, workers)

    def _rounds(self, members: Sequence[Member]) -> int:
        return math.ceil(len(members) / self.context.workers.slots)

    def _overhead(self) -> float:
        return _HANDOVER_SECONDS + self.context.workload.test * self.plan.clip_seconds


def trained_on(
    context: FoldContext, job: Job, train: str, score: str, deadline: float, among: int = 1
) -> Member:
    """The job on other clips. If it was self-training, it learns the guesses made from those."""
    guesses = context.guesses(train) if job.target else None
    subset, target = (guesses.subset, guesses.target) if guesses else (train, None)
    job = replace(job, train=subset, target=target, score=score, validate=False)
    try:
        trained = context.workers.train(job, deadline, among=among)
    except TrainingFailedError as error:
        raise UserError(f"A training failed. {error} Lower recipe.learning_rate.") from error
    assert trained
    return Member(job, trained)


def with_refitted(
    context: FoldContext, choice: Choice, after: dict[str, Member], train: str
) -> Choice:
    """With the networks that are `after` their keys, and the ridge model fitted on `train`."""
    voters = {key: Voter.of_network(new, context.clips.skeleton) for key, new in after.items()}
    ridge = {voter.key: voter for voter in Voter.of_ridge(context, train)}
    return choice.with_parts(voters | ridge)
