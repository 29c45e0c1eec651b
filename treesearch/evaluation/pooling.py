"""One result from the test clips of all folds."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import confusion_matrix, f1_score

from treesearch.evaluation.metrics import recalls
from treesearch.evaluation.outcomes import BASELINES, CLASSIFIERS, Outcomes
from treesearch.evaluation.significance import enough_subjects, interval, paired_test
from treesearch.workspace.tree_result import ClassResult, FoldResult, GradedPoint, TreeResult


def pooled(
    folds: list[FoldResult],
    classes: Sequence[str],
    val: Outcomes,
    test: Outcomes,
    number: int,
    groups: np.ndarray,
) -> TreeResult:
    """`groups` has a number for each test clip, which those of one subject share."""
    subjects = enough_subjects(groups)
    predicted = test.predicted[:, 0]
    recall = recalls(predicted, test.labels)
    counts = confusion_matrix(test.labels, predicted, labels=range(len(classes)))
    # Folds that an earlier release finished lack the newer figures.
    measured = [fold for fold in folds if fold.cost]

    def mean(values: Sequence[float]) -> float:
        return float(np.average(values, weights=[fold.clips["test"] for fold in measured]))

    own, last = test.summary(), measured[-1] if measured else None
    figures = (
        {k: mean([f.test[k] for f in measured]) for k in last.test if k not in own} if last else {}
    )
    return TreeResult(
        number=number,
        folds=folds,
        test_clips=len(test.labels),
        test=own | figures | _class_means(test),
        intervals={name: interval(test.correct(name), subjects) for name in CLASSIFIERS},
        against={
            name: paired_test(test.correct("fused"), test.correct(name), subjects)
            for name in BASELINES
        },
        resampled_subjects=0 if subjects is None else subjects.max() + 1,
        val=val.summary() | _class_means(val),
        per_class={
            name: ClassResult(
                test_clips=counts[label].sum(),
                predicted=counts[:, label].sum(),
                recall=recall.get(label),
            )
            for label, name in enumerate(classes)
        },
        confusion=counts.tolist(),
        cost={key: mean([fold.cost[key] for fold in measured]) for key in last.cost}
        if last
        else {},
        graded=[
            GradedPoint(**{key: mean([getattr(p, key) for p in points]) for key, _ in points[0]})
            for points in zip(*(fold.graded for fold in measured), strict=True)
        ],
    )


def _class_means(outcomes: Outcomes) -> dict[str, float]:
    labels, predicted = outcomes.labels, outcomes.predicted[:, 0]
    return {
        "balanced": float(np.mean(list(recalls(predicted, labels).values()))),
        "macro_f1": float(f1_score(labels, predicted, average="macro", zero_division=0)),
    }
