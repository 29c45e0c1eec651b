"""The figures that a paper gives for a classifier, computed by scikit-learn."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sklearn import metrics

from treesearch.model.answers import Prediction

_TOP = 5


def label_scores(
    truth: Sequence[str], found: Sequence[Prediction], classes: Sequence[str]
) -> dict[str, Any]:
    """A true label that is none of the model's `classes` counts as an error."""
    guessed = [each.label for each in found]
    every = list(dict.fromkeys([*classes, *truth]))
    occurring = list(filter({*truth, *guessed}.__contains__, every))
    # scikit-learn warns of a class that is missing on one side, which `per_class` shows.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        columns = metrics.precision_recall_fscore_support(
            truth, guessed, labels=occurring, average=None
        )
        figures = {
            "scored": len(truth),
            "accuracy": float(metrics.accuracy_score(truth, guessed)),
            "balanced_accuracy": float(metrics.balanced_accuracy_score(truth, guessed)),
            "macro_f1": float(metrics.f1_score(truth, guessed, average="macro")),
            "majority": max(Counter(truth).values()) / len(truth),
            "per_class": {
                name: {"precision": precision, "recall": recall, "f1": f1, "support": int(count)}
                for name, precision, recall, f1, count in zip(
                    occurring, *(column.tolist() for column in columns), strict=True
                )
            },
            "confusion": metrics.confusion_matrix(truth, guessed, labels=occurring).tolist(),
        }
    if len(classes) > _TOP:
        names = sorted(every)
        chances = [[each.probabilities.get(name, -1) for name in names] for each in found]
        figures["top5"] = float(metrics.top_k_accuracy_score(truth, chances, k=_TOP, labels=names))
    return figures
