"""Graded answers: their thresholds, and the accuracy and vagueness that they reach."""

import numpy as np

from search_spaces.tree import Tree, fan
from treesearch.model.paths import Paths, Thresholds, paths_of
from treesearch.workspace.tree_result import GradedPoint

PENALTIES = [0.0, *np.geomspace(1, 10_000, 81).tolist()]
_REPORTED_ACCURACIES = (0.9, 0.95, 0.99)


def calibrate_thresholds(tree: Tree, predicted: np.ndarray, labels: np.ndarray) -> Thresholds:
    """From out-of-sample log-probabilities.

    A few clips cannot show an error rate of 1%, so each penalty is credited with the worse of the
    accuracy that was seen and the one that the probabilities promise.
    """
    paths, chances = paths_of(tree), np.exp(predicted)
    stops = paths.stops(chances, chances.argmax(axis=1), PENALTIES)
    seen = paths.members[labels, stops].mean(axis=1)
    promised = (chances @ paths.members)[np.arange(len(labels)), stops].mean(axis=1)
    return list(zip(PENALTIES, np.minimum(seen, promised).round(6).tolist(), strict=True))


def graded_points(
    tree: Tree,
    thresholds: Thresholds,
    refusal_thresholds: Thresholds,
    chances: np.ndarray,
    predicted: np.ndarray,
    labels: np.ndarray,
) -> list[GradedPoint]:
    """What `predict --accuracy` reaches on these clips, beside plain refusal."""

    def reached(paths: Paths, own: Thresholds, asked: float) -> tuple[float, float]:
        stops = paths.stops_for(chances, predicted, asked, own)
        return paths.members[labels, stops].mean(), paths.vagueness[stops].mean()

    points = []
    for asked in _REPORTED_ACCURACIES:
        accuracy, vagueness = reached(paths_of(tree), thresholds, asked)
        plain = reached(paths_of(fan(tree.classes)), refusal_thresholds, asked)
        points.append(
            GradedPoint(
                asked=asked,
                accuracy=accuracy,
                vagueness=vagueness,
                refusal_accuracy=plain[0],
                refusal_vagueness=plain[1],
            )
        )
    return points
