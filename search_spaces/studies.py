"""Optuna studies on a search's durable storage."""

import json
import os
import warnings
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any
from zlib import crc32

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState


def open_storage(place: Path | str) -> optuna.storages.BaseStorage:
    """A database's URL, or a journal of which the caller is the only user.

    A killed driver's lock is removed from the journal, and so is all from a line that a crash or
    a full disk cut short.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if isinstance(place, str):
        return optuna.storages.get_storage(
            optuna.storages.RDBStorage(place, engine_kwargs={"pool_pre_ping": True})
        )
    place.with_name(f"{place.name}.lock").unlink(missing_ok=True)
    if place.exists():
        lines = place.read_bytes().splitlines(keepends=True)
        os.truncate(place, sum(map(len, takewhile(_is_whole, lines))))
    # The usual lock is a symbolic link, which SMB shares lack.
    return JournalStorage(JournalFileBackend(str(place), JournalFileOpenLock(str(place))))


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return line.endswith(b"\n")


def open_study(
    storage: optuna.storages.BaseStorage,
    owner: str,
    name: str,
    *,
    seed: int,
    first_trials: Iterable[dict[str, Any]],
    startup_trials: int,
    sampler: str = "tpe",
    pruner: optuna.pruners.BasePruner | None = None,
) -> optuna.Study:
    """Create or reopen a study that minimises. Trials that were interrupted are queued again."""
    study = optuna.create_study(
        storage=storage, study_name=f"{owner}/{name}", load_if_exists=True, pruner=pruner
    )
    trials = study.get_trials(deepcopy=False)
    with warnings.catch_warnings(category=optuna.exceptions.ExperimentalWarning, action="ignore"):
        # With one seed, a reopened study would propose its first points again.
        seed = crc32(f"{seed} {name} {len(trials)}".encode())
        study.sampler = (
            optuna.samplers.RandomSampler(seed)
            if sampler == "random"
            else optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=startup_trials, multivariate=True, group=True
            )
        )
    if not trials:
        for settings in first_trials:
            study.enqueue_trial(settings)
    requeue_running(study)
    return study


def requeue_running(study: optuna.Study) -> None:
    """Fail the trials that no one is running any more, and queue their settings again."""
    for trial in study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
        study.tell(trial.number, state=TrialState.FAIL)
        seed = first_number(trial)
        study.enqueue_trial(trial.params, user_attrs={"first_number": seed})


def ask(study: optuna.Study, first_trials: Sequence[dict[str, Any]]) -> optuna.Trial:
    """An interrupted trial, or else the next of `first_trials`, or else one that Optuna draws."""
    trials = study.get_trials(deepcopy=False)
    if not any(trial.state == TrialState.WAITING for trial in trials):
        for settings in first_trials[len({first_number(trial) for trial in trials}) :][:1]:
            study.enqueue_trial(settings)
    return study.ask()


def has_interrupted(study: optuna.Study) -> bool:
    """Whether a trial that was begun waits to go on."""
    waiting = study.get_trials(deepcopy=False, states=[TrialState.WAITING])
    return any("first_number" in trial.user_attrs for trial in waiting)


def first_number(trial: optuna.Trial | optuna.trial.FrozenTrial) -> int:
    """The trial's number, or that of the interrupted trial which it repeats."""
    return trial.user_attrs.get("first_number", trial.number)


def log_loss_of(trial: optuna.trial.FrozenTrial) -> Any:
    """None if it has none. It is also the trial's value, unless the spec has another metric."""
    return trial.user_attrs.get("log_loss", trial.value)


def completed(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    """The finished trials, best first."""
    trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    return sorted(trials, key=lambda trial: trial.values[0])
