"""Jobs that go on from a trained encoder: a node's own network, and a refit."""

from dataclasses import replace

from search_spaces.hyperparameters import Settings, section_of
from search_spaces.spec import OWN_KINDS
from search_spaces.tree import Split, classes_of
from trainables.job import Job
from trainables.objectives.ms2l import Ms2l
from trainables.schedules import IamWarmup
from treesearch.model.fusion import one_each
from treesearch.search.context import Member
from treesearch.search.jobs import step_cost


def node_outputs(split: Split, kind: str) -> Split:
    """A class-aware network serves every split of its classes."""
    return one_each(classes_of(split)) if kind == "class_aware" else split


def node_job(
    encoder: Member, split: Split, kind: str, settings: Settings, steps: int, number: int
) -> Job:
    """A node's own network, which starts from `encoder`, from its pre-training or from nothing.

    `steps` are plain ones: with MS²L, it takes as many as fit into their time.
    """
    job = replace(continued(encoder, steps), groups=node_outputs(split, kind))
    ms2l = None if settings["ms2l.mode"] == "off" else Ms2l(**section_of(settings, "ms2l"))
    own = kind in OWN_KINDS
    recipe = replace(
        encoder.job.recipe,
        steps=max(1, round(steps / step_cost(ms2l))),
        learning_rate=job.recipe.learning_rate if own else settings["nodes.learning_rate"],
        warmup=IamWarmup(**section_of(settings, "iam")),
        ms2l=ms2l,
        seed=job.recipe.seed + number,
    )
    if own:
        return replace(job, recipe=recipe, start=encoder.job.start if kind == "ms2l" else None)
    blocks = job.architecture.depth
    shared = min(int(settings["nodes.shared_blocks"] * blocks), blocks - 1)
    return replace(job, recipe=recipe, shared_blocks=shared, freeze_statistics=True)


def continued(member: Member, steps: int) -> Job:
    """More training of a network by its own recipe, less the warm-ups, which are behind it."""
    recipe = member.job.recipe
    return replace(
        member.job,
        start=member.trained.key,
        recipe=replace(
            recipe,
            steps=steps,
            shards=1,
            warmup=IamWarmup(rate_factor=recipe.warmup.rate_factor),
            ms2l=None if recipe.ms2l and recipe.ms2l.fade_share else recipe.ms2l,
            seed=recipe.seed + 2**31,
        ),
    )
