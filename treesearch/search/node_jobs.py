"""Jobs that go on from a trained encoder: a node's own network, and a refit."""

from dataclasses import replace

from search_spaces.hyperparameters import Settings
from search_spaces.spec import OWN_KINDS
from search_spaces.tree import Split, classes_of
from trainables.job import Job
from trainables.schedules import IamWarmup
from treesearch.model.fusion import one_each
from treesearch.search.context import Member


def node_job(
    encoder: Member, split: Split, kind: str, settings: Settings, steps: int, number: int
) -> Job:
    """A node's own network, which starts from `encoder`, from its pre-training or from nothing."""
    job = continued(encoder, steps)
    seed = job.recipe.seed + number
    if kind in OWN_KINDS:
        recipe = replace(encoder.job.recipe, steps=steps, ms2l=None, seed=seed)
        return replace(
            job, recipe=recipe, groups=split, start=encoder.job.start if kind == "ms2l" else None
        )
    blocks = len(job.architecture.widths)
    return replace(
        job,
        recipe=replace(
            job.recipe, learning_rate=settings["nodes.learning_rate"], ms2l=None, seed=seed
        ),
        groups=one_each(classes_of(split)) if kind == "class_aware" else split,
        shared_blocks=min(int(settings["nodes.shared_blocks"] * blocks), blocks - 1),
        freeze_statistics=True,
    )


def continued(member: Member, steps: int) -> Job:
    """More training of a network by its own recipe, less the warm-ups, which are behind it."""
    recipe = member.job.recipe
    return replace(
        member.job,
        start=member.trained.key,
        recipe=replace(
            recipe,
            steps=steps,
            warmup=IamWarmup(rate_factor=recipe.warmup.rate_factor),
            ms2l=None if recipe.ms2l and recipe.ms2l.fade_share else recipe.ms2l,
            seed=recipe.seed + 2**31,
        ),
    )
