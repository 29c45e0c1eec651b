"""Trains the job of one Optuna trial, and tells Optuna and MLflow how it went."""

from collections.abc import Callable
from dataclasses import asdict, replace

import optuna
from optuna.trial import FrozenTrial, TrialState
from pydantic import TypeAdapter

from search_spaces.hyperparameters import Settings, with_zeros
from trainables.job import RUNGS, Job
from trainables.trained import Report
from treesearch.errors import TrainingFailedError
from treesearch.search.context import FoldContext, Member
from treesearch.tracking.tracker import Run

_JOBS = TypeAdapter(Job)


def start_run(
    context: FoldContext, trial: optuna.Trial, kind: str, name: str, settings: Settings
) -> Run:
    settings = with_zeros(settings)
    trial.set_user_attr("settings", settings)
    return context.tracker.child(kind, context.name, name, settings)


def run_trial(
    context: FoldContext,
    trial: optuna.Trial,
    run: Run,
    job: Job,
    *,
    deadline: float,
    judge: Callable[[Member], tuple[float, float]],
    objective: Callable[[Member], float] | None = None,
    pretraining: Job | None = None,
) -> None:
    """`judge` gives the finished network's validation log-loss and accuracy. Optuna lowers the
    `objective`, or else that log-loss."""
    workers, warmup = context.workers, job.recipe.warmup
    # Before half way, and during a warm-up, a slow starter looks worse than it will end.
    comparable_from = max(0.5, warmup.frozen_share + warmup.ramp_share)
    logged: list[Report] = []

    def on_report(report: Report) -> bool:
        logged.append(report)
        run.log_curve(report)
        if report.val_log_loss is None or not comparable_from <= report.progress < 1:
            return True
        trial.report(report.val_log_loss, sum(rung <= report.progress for rung in RUNGS))
        return not trial.should_prune()

    try:
        if pretraining and (start := workers.train(pretraining, deadline)):
            job = replace(job, start=start.key)
            trial.set_user_attr("pretraining", asdict(pretraining.with_cuts(start.cuts)))
        trained = workers.train(job, deadline, on_report)
    except TrainingFailedError as error:
        trial.set_user_attr("failure", str(error))
        trial.study.tell(trial, state=TrialState.FAIL)
        run.end("failed")
        return
    if trained is None:
        last = logged[-1]
        run.log_metrics({"val/log_loss": last.val_log_loss, "val/accuracy": last.val_accuracy})
        trial.study.tell(trial, state=TrialState.PRUNED)
        run.end("stopped early")
        return
    for report in () if logged else trained.curve:
        run.log_curve(report)
    log_loss, accuracy = judge(Member(job, trained))
    trial.set_user_attr("job", asdict(job))
    trial.set_user_attr("job_key", job.key)
    trial.set_user_attr("accuracy", accuracy)
    trial.set_user_attr("log_loss", log_loss)
    run.log_metrics(
        {"val/log_loss": log_loss, "val/accuracy": accuracy, "training_seconds": trained.seconds}
    )
    run.end("trained" if logged else "reused")
    trial.study.tell(trial, objective(Member(job, trained)) if objective else log_loss)


def member_of(context: FoldContext, trial: FrozenTrial) -> Member | None:
    """A completed trial's network, unless its file has been lost."""
    noted = trial.user_attrs
    if not (trained := context.workers.stored(noted["job_key"])):
        return None
    return Member(
        _JOBS.validate_python(noted["job"]),
        trained,
        settings=noted.get("settings", trial.params),
        pretraining=_JOBS.validate_python(noted["pretraining"])
        if "pretraining" in noted
        else None,
    )
