"""A study's result in words, for the terminal, the report, MLflow and the model card alike."""

from treesearch.study.result import Estimate, StudyResult

TITLES = {"model": "Model", "confounds": "Confounds alone", "both": "Confounds and model"}
HEADINGS = ("Balanced accuracy", "Sensitivity", "Specificity", "AUC")


def figure_rows(result: StudyResult) -> list[list[str]]:
    """A title, and then each of `HEADINGS` with its 95% interval."""
    return [
        [
            title,
            *(
                f"{rate.value:.1%} ({100 * rate.low:.1f}–{100 * rate.high:.1f})"
                for rate in (f.balanced_accuracy, f.sensitivity, f.specificity)
            ),
            f"{f.auc.value:.2f} ({f.auc.low:.2f}–{f.auc.high:.2f})",
        ]
        for name, title in TITLES.items()
        for f in [result.figures[name]]
    ]


def study_verdict(result: StudyResult) -> list[str]:
    own, lead, added = result.figures["model"].auc, result.auc_over_confounds, result.auc_added
    told = "tells the groups apart" if own.low > 0.5 else "is not shown to beat chance"
    place = "above" if lead.low > 0 else "below" if lead.high < 0 else "not clearly apart from"
    adds = "adds to the confounds" if added.low > 0 else "is not shown to add to the confounds"
    sentences = [
        f"The model {told}: AUC {_shown(own, '.2f')}.",
        f"That is {place} a baseline that sees only {', '.join(result.confounds)}: "
        f"{_shown(lead, '+z.2f')}.",
        f"The model {adds}: with it, their AUC changes by {_shown(added, '+z.2f')}.",
    ]
    if test := result.permutations:
        sentences.append(
            f"Against {test.count} whole studies on shuffled labels, p = {test.p_value:.2g}."
        )
    if result.number > 1:
        sentences.append(f"This study has scored its test folds {result.number} times.")
    return sentences


def _shown(estimate: Estimate, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"
