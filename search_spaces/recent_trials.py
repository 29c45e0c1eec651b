"""A view of a study in which asking, pruning and telling take no longer as trials pile up."""

import threading
from collections.abc import Callable, Container
from typing import Any, cast

import optuna
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

# As many as TPE ever counts as good.
_BEST = 25
LATEST = 100


def recent_view(study: optuna.Study, storage: BaseStorage, latest: int = LATEST) -> optuna.Study:
    """It writes to `study`, but its sampler, its pruner and its `trials` see only the unfinished
    trials, the best, and the `latest` that ended in each way. Nothing else may write meanwhile."""
    window = _Window(storage, storage.get_study_id_from_name(study.study_name), latest)
    return optuna.load_study(
        study_name=study.study_name,
        storage=cast(BaseStorage, window),
        sampler=study.sampler,
        pruner=study.pruner,
    )


class _Window:
    """Stands for a storage, and lists only some of one study's trials."""

    def __init__(self, storage: BaseStorage, study_id: int, latest: int) -> None:
        self._storage, self._latest, self._lock = storage, latest, threading.Lock()
        self._trials = {t._trial_id: t for t in storage.get_all_trials(study_id, deepcopy=False)}
        self._changed: set[int] = set()
        self._forget_old()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._storage, name)

        def noted(trial_id: int, *arguments: Any, **more: Any) -> Any:
            try:
                return method(trial_id, *arguments, **more)
            finally:
                self._note(trial_id)

        return noted if name.startswith("set_trial_") else method

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        self._note(trial_id := self._storage.create_new_trial(study_id, template_trial))
        return trial_id

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        with self._lock:
            changed = {one: self._storage.get_trial(one) for one in sorted(self._changed)}
            self._trials |= changed
            self._changed.clear()
            if any(trial.state.is_finished() for trial in changed.values()):
                self._forget_old()
            return [t for t in self._trials.values() if states is None or t.state in states]

    def _note(self, trial_id: int) -> None:
        with self._lock:
            self._changed.add(trial_id)

    def _forget_old(self) -> None:
        for state in (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL):
            ended = [one for one, trial in self._trials.items() if trial.state == state]
            old = set(ended[: -self._latest])
            if old and state == TrialState.COMPLETE:
                old -= set(sorted(ended, key=lambda one: self._trials[one].values[0])[:_BEST])
            for one in old:
                del self._trials[one]
