"""Stage 1: Optuna tunes networks over all classes. The best is the flat baseline."""

from collections.abc import Callable
from functools import partial
from itertools import islice

import optuna
from optuna.trial import TrialState

from search_spaces.hyperparameters import ENCODER_SETTINGS, Settings, first_trials, suggest_encoder
from search_spaces.studies import completed, first_number
from treesearch.errors import UserError
from treesearch.evaluation.calibration import calibrated_losses
from treesearch.evaluation.metrics import accuracy
from treesearch.search.context import FoldContext, Member
from treesearch.search.jobs import encoder_jobs
from treesearch.search.trials import member_of, run_trial
from treesearch.workspace.record import TreePlan

# A trial is begun if at least this share of its time is left. It is then shortened.
_LEAST_SHARE_LEFT = 0.6
_MOST_STARTUP_TRIALS = 10
_MOST_FAILURES = 5
_LONGEST_WAIT = 5.0


def encoder_study(context: FoldContext, plan: TreePlan) -> optuna.Study:
    known_good = first_trials(context.spec, ENCODER_SETTINGS)
    expected = (plan.ends["encoders"] - context.clock.used) / plan.trial_seconds
    # Enough trials to vote must finish before any is stopped for being below the median.
    pruner = optuna.pruners.MedianPruner(n_startup_trials=max(plan.voters, 2))
    startup = min(_MOST_STARTUP_TRIALS, round(expected * context.workers.slots / 4))
    return context.study(f"{context.name}/encoders", known_good, max(startup, 2), pruner)


def search_encoders(
    context: FoldContext,
    plan: TreePlan,
    study: optuna.Study,
    later: Callable[[], object] | None = None,
) -> None:
    """`later` is begun early if workers would otherwise wait long for the last trials."""
    spec, labels = context.spec, context.labels(context.subsets.val)
    end = plan.ends["encoders"]

    def judge(member: Member) -> tuple[float, float]:
        logits = member.trained.scores.logits
        return float(calibrated_losses(logits, labels).mean()), accuracy(logits, labels)

    def wants_another() -> bool:
        trials = study.get_trials(deepcopy=False)
        live = (TrialState.RUNNING, TrialState.COMPLETE, TrialState.PRUNED)
        begun = sum(trial.state in live for trial in trials)
        failures = sum("failure" in trial.user_attrs for trial in trials)
        if not begun:
            return failures < _MOST_FAILURES
        in_time = end - context.clock.used >= _LEAST_SHARE_LEFT * plan.trial_seconds
        return in_time and begun + failures < (spec.encoders.trials or float("inf"))

    def train(trial: optuna.Trial, settings: Settings) -> None:
        pretraining, job = encoder_jobs(context, plan, settings, first_number(trial))
        params = settings | {"network.size": plan.size, "steps": job.recipe.steps}
        run = context.tracker.child("encoder", context.name, f"encoder {trial.number}", params)
        deadline = context.clock.monotonic_at(end - plan.validation_seconds)
        run_trial(
            context, trial, run, job, deadline=deadline, judge=judge, pretraining=pretraining
        )
        for best in completed(study)[:1]:
            context.progress.best("encoder", best.user_attrs["accuracy"], best.values[0])

    def next_trial() -> Callable[[], object] | None:
        nonlocal later
        if not wants_another():
            waiting = end - context.clock.used > _LONGEST_WAIT and not spec.encoders.trials
            if not (waiting and len(completed(study)) >= plan.voters):
                return None
            work, later = later, None
            return work
        trial = study.ask()
        return partial(train, trial, suggest_encoder(trial, spec))

    context.keep_busy(next_trial)


def best_encoders(context: FoldContext, study: optuna.Study, count: int) -> list[Member]:
    """Best first, by calibrated validation log-loss."""
    members = (member_of(context, trial) for trial in completed(study))
    if best := list(islice(filter(None, members), count)):
        return best
    failures = [t.user_attrs["failure"] for t in study.trials if "failure" in t.user_attrs]
    raise UserError(
        f"No encoder could be trained. {failures[-1]} Lower the learning rate or batch size."
        if failures
        else "This search's networks are no longer in the workspace. Search under another name."
    )
