"""What the report tells of a search beside its result. All of it is from validation data."""

import warnings
from dataclasses import replace

import numpy as np
import optuna

from search_spaces.studies import completed
from treesearch.searching.choice import Candidate, mean_logits
from treesearch.searching.measures import accuracy, calibrated_losses, some_of
from treesearch.searching.record import FrontPoint, TrialPoint

_FEWEST_TRIALS_FOR_IMPORTANCE = 6


def trial_points(study: optuna.Study) -> list[TrialPoint]:
    return [
        TrialPoint(number=trial.number, state=trial.state.name.lower(), log_loss=trial.value)
        for trial in study.get_trials(deepcopy=False)
        if trial.state.is_finished()
    ]


def importances(study: optuna.Study) -> dict[str, float]:
    if len(completed(study)) < _FEWEST_TRIALS_FOR_IMPORTANCE:
        return {}
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=1 / 3)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: float(share) for name, share in found.items() if np.isfinite(share)}


def cost_front(candidate: Candidate, labels: np.ndarray) -> list[FrontPoint]:
    """The tree, and the flat ensemble, with each number of their encoders."""
    blocks = len(candidate.encoders[0].job.architecture.widths)
    own_blocks = sum(1 - node.job.shared_blocks / blocks for node in candidate.nodes)
    clips, points = some_of(labels), []
    labels = labels[clips]
    for count in range(1, len(candidate.encoders) + 1):
        fewer = replace(candidate, encoders=candidate.encoders[:count])
        for kind, cost, logits in (
            ("tree", count + own_blocks, fewer.routing(clips).log_probabilities()),
            ("flat", count, mean_logits(fewer.encoders)[clips]),
        ):
            loss = float(calibrated_losses(logits, labels).mean())
            points.append(
                FrontPoint(kind=kind, cost=cost, accuracy=accuracy(logits, labels), log_loss=loss)
            )
    return points
