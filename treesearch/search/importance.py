"""What the report tells of a search beside its result. All of it is from validation data."""

import warnings

import numpy as np
import optuna

from search_spaces.spec import Spec
from search_spaces.studies import completed, log_loss_of
from treesearch.evaluation.effects import effects
from treesearch.workspace.tree_result import Effect, TrialPoint

_FEWEST_TRIALS_FOR_IMPORTANCE = 6


def trial_points(study: optuna.Study) -> list[TrialPoint]:
    return [
        TrialPoint(
            number=trial.number,
            state=trial.state.name.lower(),
            log_loss=log_loss_of(trial),
            settings={
                name: value
                for name, value in trial.user_attrs.get("settings", {}).items()
                if name.startswith(("iam.", "ms2l."))
            },
        )
        for trial in study.get_trials(deepcopy=False)
        if trial.state.is_finished()
    ]


def effects_in(study: optuna.Study, spec: Spec) -> list[Effect]:
    return effects([(trial.params, log_loss_of(trial)) for trial in completed(study)], spec)


def importances(study: optuna.Study) -> dict[str, float]:
    if len(completed(study)) < _FEWEST_TRIALS_FOR_IMPORTANCE:
        return {}
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=1 / 3)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: float(share) for name, share in found.items() if np.isfinite(share)}
