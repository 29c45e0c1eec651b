"""A study's networks, and how long the budget lets them train."""

from dataclasses import dataclass, replace

import optuna

from dashboards.durations import duration
from search_spaces.hyperparameters import ENCODER_SETTINGS, first_trials, suggest_encoder
from search_spaces.spec import Spec
from search_spaces.tree import Split
from trainables.job import Job, Recipe
from treesearch.cohort.cross_fitting import PAIRS
from treesearch.data.layout import Layout
from treesearch.errors import UserError
from treesearch.search.planner import FEWEST_STEPS, SCORING_COST, rounded_steps
from treesearch.search.taxonomy import find_name
from treesearch.search.transfer import Pretrained, load_pretrained
from treesearch.workspace import Workspace
from treesearch.workspace.record import Plan

# Fewer voters are better than ones trained for less than this, in plain steps.
_GOOD_STEPS = 250
_LEAST_CAP_STEPS = 100
_HANDOVER_SECONDS = 0.3
_CHOOSING_SHARE, _MOST_CHOOSING_SECONDS = 0.15, 90.0
_NEVER_REFUSED_SECONDS = 45.0


@dataclass(frozen=True, slots=True)
class Carried:
    """A node of another search: its first encoder, read at one of its splits."""

    pretrained: Pretrained
    sides: Split

    @classmethod
    def of(cls, reference: str, layout: Layout, workspace: Workspace) -> "Carried":
        search, slash, side = reference.partition("/")
        if not slash:
            raise UserError(
                f"study.carried: write {reference!r} as SEARCH/SIDE, like ntu/symmetric."
            )
        pretrained = load_pretrained(search, layout, workspace)
        if pretrained.body.dimensions > layout.dimensions:
            raise UserError(
                f"study.carried: the search {search} learned from 3D clips, and these are 2D. "
                "Carry a node of 2D data, or fine-tune with network.start."
            )
        named = [
            (n, s, i)
            for s, names in pretrained.source.side_names.items()
            for i, n in enumerate(names)
        ]
        names = [name for name, _, _ in named]
        _, split, yes = named[
            find_name(side, names, "study.carried", f"side of a node in {search}")
        ]
        no = tuple(label for other in split if other != split[yes] for label in other)
        return cls(pretrained, (no, split[yes]))

    def job(self) -> Job:
        return Job(
            architecture=self.pretrained.architecture,
            recipe=Recipe(steps=0),
            groups=self.pretrained.trained.groups,
            train="",
            score="",
            start=self.pretrained.trained.key,
            freeze_statistics=True,
        )


def voter_settings(spec: Spec, count: int) -> list[dict[str, object]]:
    """The known good settings, and then random ones. No label may steer them, since every
    fold shares them."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    draws = optuna.create_study(sampler=optuna.samplers.RandomSampler(spec.seed))
    for point in first_trials(spec, ENCODER_SETTINGS):
        draws.enqueue_trial(point)
    return [suggest_encoder(draws.ask(), spec) for _ in range(count)]


def plan_cohort(
    spec: Spec,
    size: str,
    *,
    windows: int,
    attributes: int,
    pace: float,
    slots: int,
    now: float,
    end: float,
) -> Plan:
    batch, runs = spec.network.sizes[size].batch_size, 1 + spec.study.permutations
    choosing = min(_CHOOSING_SHARE * (end - now), _MOST_CHOOSING_SECONDS * runs)
    # Two fifths of the windows are scored, and the mirror IAM doubles the joints and the views.
    clip_seconds = SCORING_COST * pace / batch
    overhead = _HANDOVER_SECONDS + 4 * 0.4 * windows * clip_seconds

    def rounds(voters: int) -> int:
        crossed = len(PAIRS) * (voters * runs + attributes)
        return -(-crossed // slots) - (-(voters + attributes) // slots)

    def steps(voters: int) -> float:
        return ((end - now - choosing) / rounds(voters) - overhead) / pace

    least = rounds(1) * (overhead + 2 * FEWEST_STEPS * pace)
    if least > max(end - now, _NEVER_REFUSED_SECONDS):
        raise UserError(
            f"The budget is too small for this study's {rounds(1) * slots} networks. Give "
            f"--budget {duration(now + 1.5 * least + 30)} or more."
        )
    most_steps = max(spec.recipe.max_epochs * int(0.6 * windows) // batch, 1)
    most_steps = max(most_steps, min(_LEAST_CAP_STEPS, 4 * spec.recipe.max_epochs))
    enough = [
        v
        for v in range(1, spec.encoders.voters + 1)
        if steps(v) >= min(_GOOD_STEPS, 2.2 * most_steps)
    ]
    voters = max(enough, default=1)
    last_fit = (end - now - choosing) * -(-(voters + attributes) // slots) / rounds(voters)
    return Plan(
        size=size,
        step_seconds=pace,
        clip_seconds=clip_seconds,
        validation_seconds=overhead,
        trial_steps=rounded_steps(max(steps(voters), 2 * FEWEST_STEPS)),
        most_steps=most_steps,
        voters=voters,
        node_networks=attributes,
        ends={"nodes": end - last_fit - choosing, "structures": end - last_fit, "fusion": end},
    )


def focused(job: Job, participant_known: bool) -> Job:
    """Where the participant is known, only they are pooled, and they keep their place."""
    if not participant_known:
        return job
    augmentation = replace(job.recipe.augmentation, swap_people=False)
    return replace(
        job,
        architecture=replace(job.architecture, focus="first"),
        recipe=replace(job.recipe, augmentation=augmentation),
    )
