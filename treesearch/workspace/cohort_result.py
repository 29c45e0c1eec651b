"""What a finished study keeps in its record. Nothing here points at a participant."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from treesearch.workspace.result import RESEARCH_ONLY, Result

TITLES = {"model": "Model", "confounds": "Confounds alone", "both": "Confounds and model"}
HEADINGS = ("Balanced accuracy", "Sensitivity", "Specificity", "AUC")


class Estimate(BaseModel):
    """With its 95% interval over participants."""

    value: float
    low: float
    high: float


class Figures(BaseModel):
    balanced_accuracy: Estimate
    sensitivity: Estimate
    specificity: Estimate
    auc: Estimate


class CohortFold(BaseModel):
    name: str
    participants: int
    nodes: list[str]
    scenes: list[str]
    fusion: str
    """What the search inside the fold chose."""
    val_log_loss: float
    val_accuracy: float
    balanced_accuracy: float
    auc: float


class CohortNodeResult(BaseModel):
    name: str
    kind: Literal["outcome", "attribute", "carried"]
    val_auc: float
    """For the outcome, over participants, as the mean of the inner cross-validations."""
    val_attribute_accuracy: float | None = None
    """For its own column, over clips."""


class Permutations(BaseModel):
    count: int
    p_value: float
    aucs: list[float]


class EdgeFigure(BaseModel):
    joints: list[str]
    bones: list[tuple[int, int]]
    mirror: list[tuple[int, int]]
    center: int
    second_person: str
    """What the second half of the nodes is, if there is one."""
    contribution: list[list[float]]
    """[to, from]: how much of the gap between the groups' scores passes along each edge."""


class CohortResult(Result):
    kind: Literal["study"] = "study"
    folds: list[CohortFold]
    final: CohortFold
    """The choice on all participants, which is the model. Its figures are inner ones."""
    participants: list[int]
    """Of the negative and of the positive label."""
    independent_groups: int
    windows: int
    size: str
    voters: int
    steps: int
    figures: dict[str, Figures]
    """Of the `model`, of the `confounds` alone, and of `both`."""
    confounds: list[str]
    auc_over_confounds: Estimate
    auc_added: Estimate
    """By the model to the confounds."""
    permutations: Permutations | None
    nodes: list[CohortNodeResult]
    roc: dict[str, list[tuple[float, float]]]
    edges: EdgeFigure
    test: dict[str, float | None]
    """Plain accuracies over participants, under the names that searches of actions use."""

    def figure_rows(self) -> list[list[str]]:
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
            for f in [self.figures[name]]
        ]

    def verdict(self) -> list[str]:
        own, lead, added = self.figures["model"].auc, self.auc_over_confounds, self.auc_added
        told = "tells the groups apart" if own.low > 0.5 else "is not shown to beat chance"
        place = "above" if lead.low > 0 else "below" if lead.high < 0 else "not clearly apart from"
        adds = "adds to the confounds" if added.low > 0 else "is not shown to add to the confounds"
        sentences = [
            f"The model {told}: AUC {_shown(own, '.2f')}.",
            f"That is {place} a baseline that sees only {', '.join(self.confounds)}: "
            f"{_shown(lead, '+z.2f')}.",
            f"The model {adds}: with it, their AUC changes by {_shown(added, '+z.2f')}.",
        ]
        if test := self.permutations:
            sentences.append(
                f"Against {test.count} whole studies on shuffled labels, p = {test.p_value:.2g}."
            )
        if self.number > 1:
            sentences.append(f"This study has scored its test folds {self.number} times.")
        return sentences

    def subject(self, classes: Sequence[str]) -> str:
        return "Research classifier of participants"

    def table(self) -> list[list[str]]:
        return [[f"On {sum(self.participants)} participants", *HEADINGS], *self.figure_rows()]

    def method(self, classes: Sequence[str]) -> str:
        return (
            f"Sensitivity is for {classes[1]}. The figures are cross-validated. This model was "
            "then fitted on all the participants, so none of them can test it."
        )

    def limits(self) -> list[str]:
        return [
            "Its probabilities assume that both labels are equally common. They are no risk.",
            "Whatever else differs between the groups, such as the room, may be what it sees.",
            "Of two people in a clip, the participant must come first.",
        ]

    def facts(self) -> dict[str, Any]:
        facts = {k: v for k, v in super().facts().items() if k not in ("edges", "roc")}
        return facts | {
            "figure_rows": self.figure_rows(),
            "headings": HEADINGS,
            "use": RESEARCH_ONLY,
        }

    def metrics(self) -> dict[str, float | None]:
        return super().metrics() | {
            ("test/" if name == "model" else f"test/{name}_") + key: estimate.value
            for name, figures in self.figures.items()
            for key, estimate in figures
        }


def _shown(estimate: Estimate, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"
