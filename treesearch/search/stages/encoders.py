"""Stage 1: Optuna tunes networks over all classes. The best of them vote in the tree."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import optuna
from optuna.trial import TrialState

from search_spaces.dimensions import choices
from search_spaces.hyperparameters import (
    ENCODER_SETTINGS,
    SCREENED_SETTINGS,
    SELF_TRAINING,
    Settings,
    first_trials,
    suggest_encoder,
)
from search_spaces.loader import changed
from search_spaces.recent_trials import LATEST, recent_view
from search_spaces.spec import Spec
from search_spaces.studies import ask, completed, first_number, has_interrupted, log_loss_of
from trainables.job import Job
from treesearch.errors import UserError
from treesearch.evaluation.calibration import calibrated_losses
from treesearch.evaluation.metrics import accuracy
from treesearch.evaluation.significance import clearly_best
from treesearch.search.context import FoldContext, Member
from treesearch.search.jobs import encoder_jobs
from treesearch.search.trials import member_of, run_trial, start_run
from treesearch.search.voters import Validation
from treesearch.workspace.record import TreePlan

# A trial is begun if at least this share of its time is left. Its schedule is then shortened.
_LEAST_SHARE_LEFT = 0.6
_MOST_STARTUP_TRIALS = 10
_MOST_FAILURES = 5
_SCREENING_FINALISTS = 3
_LIVE = (TrialState.RUNNING, TrialState.COMPLETE, TrialState.PRUNED)


def search_encoders(context: FoldContext, plan: TreePlan) -> None:
    """Short trials screen MS²L and the warm-up first, and the full ones start from their best."""
    if plan.screening_steps and "screening" not in plan.done:
        spec, study = _screening_spec(context), screening_study(context)
        short = {"trial_steps": plan.screening_steps, "most_steps": plan.screening_steps}
        first = _screening_trials(context)
        _run_trials(context, plan.model_copy(update=short), spec, study, first, "screening")
        plan.done.append("screening")
    study, first = encoder_study(context, plan), _first_trials(context, plan)
    _run_trials(context, plan, context.spec, study, first, "encoders")


def encoder_study(context: FoldContext, plan: TreePlan) -> optuna.Study:
    expected = (plan.ends["encoders"] - context.clock.used) / plan.trial_seconds
    startup = min(_MOST_STARTUP_TRIALS, round(expected * context.workers.slots / 4))
    # Enough trials to vote must finish before any is stopped for being below the median.
    pruner = (
        optuna.pruners.NopPruner()
        if context.spec.encoders.equal_steps
        else optuna.pruners.MedianPruner(n_startup_trials=max(plan.voters, 2))
    )
    return context.study(f"{context.name}/encoders", [], max(startup, 2), pruner)


def best_encoders(context: FoldContext, study: optuna.Study, count: int) -> list[Member]:
    """Best first, by the spec's metric."""
    members = (member_of(context, trial) for trial in completed(study))
    if best := list(islice(filter(None, members), count)):
        return best
    failures = [t.user_attrs["failure"] for t in study.trials if "failure" in t.user_attrs]
    raise UserError(
        f"No encoder could be trained. {failures[-1]} Lower the learning rate or batch size."
        if failures
        else "This search's networks are no longer in the workspace. Search under another name."
    )


def with_mirroring(job: Job, mirrored: bool) -> Job:
    augmentation = replace(job.recipe.augmentation, mirror=mirrored)
    return replace(job, recipe=replace(job.recipe, augmentation=augmentation))


def _run_trials(
    context: FoldContext,
    plan: TreePlan,
    spec: Spec,
    study: optuna.Study,
    first: list[Settings],
    stage: str,
) -> None:
    labels, end = context.labels(context.subsets.val), plan.ends[stage]
    guesses, screening = context.guesses(context.subsets.train), stage == "screening"
    mirrored = spec.recipe.mirror
    if mirrored is None:
        mirrored = context.ridge.result().mirrored if context.ridge else False
    deadline = context.clock.monotonic_at(end - plan.validation_seconds)
    needed = _LEAST_SHARE_LEFT * plan.trial_seconds
    if screening or spec.encoders.equal_steps:  # Shortened trials would not compare.
        deadline, needed = math.inf, plan.trial_steps * plan.step_seconds

    counted = sum(map(_counts, study.get_trials(deepcopy=False)))
    study = recent_view(study, context.storage, LATEST + len(first))

    def judge(member: Member) -> tuple[float, float]:
        logits = member.trained.scores.logits
        return float(calibrated_losses(logits, labels).mean()), accuracy(logits, labels)

    def objective(member: Member) -> float:
        return float(calibrated_losses(member.trained.scores.logits, labels, spec.metric).mean())

    def wants_another() -> bool:
        if not study.get_trials(deepcopy=False, states=_LIVE):
            return counted < _MOST_FAILURES
        in_time = end - context.clock.used >= needed or has_interrupted(study)
        return in_time and counted < (spec.encoders.trials or math.inf)

    def train(trial: optuna.Trial, settings: Settings) -> None:
        # With one seed, short trials differ in nothing but their settings.
        seed = 0 if screening else first_number(trial)
        pretraining, job = encoder_jobs(context, plan, settings, seed)
        job = with_mirroring(job, mirrored)
        if guesses and settings[SELF_TRAINING]:
            job = replace(job, train=guesses.subset, target=guesses.target)
        name = f"{'screening' if screening else 'encoder'} {trial.number}"
        length = {"steps": job.recipe.steps, "fidelity": "short" if screening else "full"}
        shown = settings | {"network.size": plan.size, "recipe.mirror": mirrored} | length
        run = start_run(context, trial, "encoder", name, shown)
        run_trial(
            context,
            trial,
            run,
            job,
            deadline=deadline,
            judge=judge,
            objective=objective,
            pretraining=pretraining,
        )
        for best in () if screening else completed(study)[:1]:
            context.progress.best("encoder", best.user_attrs["accuracy"], log_loss_of(best))

    def next_trial() -> Callable[[], object] | None:
        nonlocal counted
        if not wants_another():
            return None
        counted += 1
        trial = ask(study, first)
        return partial(train, trial, suggest_encoder(trial, spec, unlabelled=bool(guesses)))

    context.keep_busy(next_trial)


def _counts(trial: optuna.trial.FrozenTrial) -> bool:
    """One that was interrupted does not, since it is run again."""
    return trial.state in _LIVE or "failure" in trial.user_attrs


def _known_good(context: FoldContext) -> list[Settings]:
    """With and without self-training by turns."""
    turns = cycle(choices(context.spec.recipe.self_training))
    return [{SELF_TRAINING: next(turns)} | p for p in first_trials(context.spec, ENCODER_SETTINGS)]


def _screening_spec(context: FoldContext) -> Spec:
    """All but MS²L and the warm-up is as in the first known good trial."""
    first = next(iter(_known_good(context)), {})
    return changed(context.spec, {k: v for k, v in first.items() if k not in SCREENED_SETTINGS})


def screening_study(context: FoldContext) -> optuna.Study:
    startup = len(_screening_trials(context))
    return context.study(f"{context.name}/screening", [], startup, optuna.pruners.NopPruner())


def _screening_trials(context: FoldContext) -> list[Settings]:
    """The first trial is the plain one. Then every other one has MS²L, in each mode by turns."""
    modes = choices(context.spec.ms2l.mode)
    with_ms2l = [mode for mode in modes if mode != "off"] or modes
    turns = [{"ms2l.mode": one} for mode in with_ms2l for one in (mode, modes[0])]
    return [*_known_good(context)[:1], *turns]


def _first_trials(context: FoldContext, plan: TreePlan) -> list[Settings]:
    """The known good settings, with what screening has clearly found better; then its best."""
    known = _known_good(context)
    screened = completed(screening_study(context)) if plan.screening_steps else []
    if not screened:
        return known
    plain, val = min(screened, key=lambda trial: trial.number), Validation.of(context)
    finalists = [plain, *screened[:_SCREENING_FINALISTS]]
    members = [(trial, member) for trial in finalists if (member := member_of(context, trial))]
    losses = [val.judged(member.trained.scores.logits) for _, member in members]
    if members and (best := clearly_best(losses, val.units)):
        known = [point | members[best][0].params for point in known]
    return [*known, *(known[0] | trial.params for trial in screened[:1] if known)]
