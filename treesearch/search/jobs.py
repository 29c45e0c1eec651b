"""From the settings that Optuna chose to the jobs that workers train."""

from collections.abc import Iterable
from dataclasses import replace

from search_spaces.hyperparameters import Settings, section_of
from search_spaces.loader import load_spec
from search_spaces.spec import Size, Spec
from trainables.augmentation import Augmentation
from trainables.graph import Skeleton
from trainables.job import Clips, Job, Recipe
from trainables.network import Architecture, Focus
from trainables.objectives.ms2l import Ms2l
from trainables.sampling import is_imbalanced
from trainables.schedules import IamWarmup
from treesearch.data.dataset import Dataset
from treesearch.model.fusion import one_each
from treesearch.search.architectures import architecture_of, first_size
from treesearch.search.context import FoldContext
from treesearch.search.pace import MS2L_COST
from treesearch.search.preparation import Selection, Subsets
from treesearch.search.transfer import Pretrained
from treesearch.workspace.record import Plan

# What a step on twice the joints costs beside a plain one.
_MIRROR_COST = 2.2
_PRETRAINING_SHARE = 0.3
_FADE_SHARE = 0.15


def plain_job(context: FoldContext, size: Size, steps: int) -> Job:
    """An encoder with nothing searched: what steps are timed on."""
    job = blank_job(context.spec, size, context.pretrained, steps)
    focus: Focus = "difference" if context.spec.task == "dominance" else "all"
    job = replace(job, architecture=replace(job.architecture, focus=focus))
    return _on_classes(job, context.clips, context.subsets, context.taxonomy.top.classes)


def standalone_job(
    dataset: Dataset, *, size: str, steps: int, protocol: str | None = None
) -> tuple[Job, Clips]:
    """For a user's own Tuner: a job that learns every class of the protocol's first fold."""
    spec, selection = load_spec("auto", {"network.size": size}), Selection.of(dataset, protocol)
    clips, [subsets, *_] = selection.prepared()
    job = blank_job(spec, first_size(spec), None, steps)
    return _on_classes(job, clips, subsets, range(len(selection.classes))), clips


def _on_classes(job: Job, clips: Clips, subsets: Subsets, classes: Iterable[int]) -> Job:
    # For dominance, swapping the people has evened out the two labels already.
    labels = clips.labels[clips.subsets[subsets.train]]
    balanced = job.architecture.focus != "difference" and is_imbalanced(labels)
    return replace(
        job,
        recipe=replace(job.recipe, balanced=balanced),
        groups=one_each(tuple(classes)),
        train=subsets.train,
        score=subsets.val,
        validate=True,
    )


def blank_job(spec: Spec, size: Size, pretrained: Pretrained | None, steps: int) -> Job:
    """A job that has no data or classes yet."""
    return Job(
        architecture=pretrained.architecture if pretrained else architecture_of(spec, size),
        recipe=Recipe(steps=steps, batch_size=size.batch_size, seed=spec.seed),
        groups=(),
        train="",
        score="",
        start=pretrained.trained.key if pretrained else None,
    )


def _tuned(job: Job, settings: Settings, spec: Spec, number: int) -> Job:
    """With a trial's settings, MS²L apart.

    A pretrained network keeps its inputs and pooling, and a user's module has its own.
    """
    architecture = replace(job.architecture, face_forward=settings["network.face_forward"])
    if not architecture.is_custom:
        architecture = replace(architecture, graph=settings["iam.mode"])
    if not (architecture.is_custom or architecture.source_body):
        streams = tuple(settings["network.streams"].split("+"))
        architecture = replace(architecture, streams=streams, pooling=settings["network.pooling"])
    recipe = replace(
        job.recipe,
        learning_rate=settings["recipe.learning_rate"],
        weight_decay=settings["recipe.weight_decay"],
        augmentation=_augmentation(settings, spec),
        warmup=IamWarmup(**section_of(settings, "iam")),
        seed=spec.seed + number,
    )
    return replace(job, architecture=architecture, recipe=recipe)


def encoder_jobs(
    context: FoldContext, plan: Plan, settings: Settings, number: int
) -> tuple[Job | None, Job]:
    plain = plain_job(context, context.spec.network.sizes[plan.size], 1)
    first, job = trial_jobs(plain, settings, context.spec, number, plan, context.clips.skeleton)
    return first and replace(first, train=context.subsets.pretraining), job


def trial_jobs(
    plain: Job, settings: Settings, spec: Spec, number: int, plan: Plan, skeleton: Skeleton
) -> tuple[Job | None, Job]:
    """A trial's pre-training, if it has one, and its training. Each trial costs the same time.

    The pre-training depends on nothing but the network and the MS²L settings, so trials that
    agree on those share it.
    """
    job = _tuned(plain, settings, spec, number)
    architecture = job.architecture
    mode = settings["ms2l.mode"]
    ms2l = None if mode == "off" else Ms2l(**section_of(settings, "ms2l"))
    affordable = plan.trial_steps / _graph_cost(architecture, skeleton)

    def steps(share: float, cost: float) -> int:
        return max(1, round(share * min(affordable / cost, plan.most_steps)))

    pretraining, share = None, 1.0
    if mode in ("pretrain", "moving"):
        recipe = replace(plain.recipe, steps=steps(_PRETRAINING_SHARE, MS2L_COST), ms2l=ms2l)
        pretraining = replace(plain, architecture=architecture, recipe=recipe, groups=())
        share -= _PRETRAINING_SHARE
        ms2l = replace(ms2l, fade_share=_FADE_SHARE) if ms2l and mode == "moving" else None
    recipe = replace(job.recipe, steps=steps(share, step_cost(ms2l)), ms2l=ms2l)
    return pretraining, replace(job, recipe=recipe)


def step_cost(ms2l: Ms2l | None) -> float:
    return 1 + (MS2L_COST - 1) * (ms2l.fade_share or 1) if ms2l else 1.0


def _graph_cost(architecture: Architecture, skeleton: Skeleton) -> float:
    return (
        _MIRROR_COST if architecture.people(skeleton) > architecture.body(skeleton).people else 1.0
    )


def _augmentation(settings: Settings, spec: Spec) -> Augmentation:
    return Augmentation(
        rotation=settings["recipe.rotation"],
        turn=settings["recipe.turn"],
        stretch=settings["recipe.stretch"],
        shortest_crop=settings["recipe.shortest_crop"],
        swap_people=spec.recipe.swap_people,
    )
