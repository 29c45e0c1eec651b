"""What a finished study keeps in its record. Nothing here points at a participant."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from treesearch.workspace.result import RESEARCH_ONLY, Result

Measure = Literal["auc", "correlation"]
CHANCE = {"auc": 0.5, "correlation": 0.0}
FEWEST_SHOWN = 5
"""A count or a mean of fewer people could give one of them away."""
TITLES = {
    "model": "Model",
    "confounds": "Confounds alone",
    "both": "Confounds and model",
    "adjusted": "Model less confounds",
}
RECALL = "recall of "
"""With a label, the name of a figure of three or more groups."""
_HEADINGS = {
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "AUC",
    "mean_absolute_error": "Mean absolute error",
    "correlation": "Correlation",
}


class Estimate(BaseModel):
    """With its 95% interval over participants."""

    value: float
    low: float
    high: float

    def as_percent(self) -> str:
        return f"{self.value:.1%} ({100 * self.low:.1f}–{100 * self.high:.1f})"

    def as_number(self, form: str = "z.2f") -> str:
        dash = "–" if self.low >= 0 and "+" not in form else " to "
        return f"{self.value:{form}} ({self.low:{form}}{dash}{self.high:{form}})"


Figures = dict[str, Estimate]
"""By the keys of `_HEADINGS`, or by `RECALL` and a label."""


class CohortFold(BaseModel):
    name: str
    participants: int
    nodes: list[str]
    scenes: list[str]
    voters: list[int] = []
    fusion: str
    threshold: float = 0.5
    """These five are what was chosen inside the fold. The threshold is a probability."""
    val_log_loss: float
    val_accuracy: float
    balanced_accuracy: float
    """These three, for a continuous outcome, are of its lower and upper half."""
    auc: float | None = None
    correlation: float | None = None


class CohortNodeResult(BaseModel):
    name: str
    kind: Literal["outcome", "attribute", "carried"]
    val_auc: float | None = None
    val_correlation: float | None = None
    """For the outcome, over participants, as the mean of the inner cross-validations."""
    val_attribute_accuracy: float | None = None
    """For its own column, over clips."""
    held_out: Estimate | None = None
    """The result's `measure`, of this node alone."""
    above_chance: bool = False


class Permutations(BaseModel):
    count: int
    p_value: float
    values: list[float] = Field(validation_alias=AliasChoices("values", "aucs"))
    """The result's `measure`, for each shuffle of the outcome."""


class StickFigure(BaseModel):
    joints: list[str]
    bones: list[tuple[int, int]]
    mirror: list[tuple[int, int]]
    center: int


class EdgeFigure(StickFigure):
    second_person: str
    """What the second half of the nodes is, if there is one."""
    contribution: list[list[float]]
    """[to, from]: how much of the gap between the groups' scores passes along each edge."""


class FeatureShare(BaseModel):
    feature: str
    share: float
    correlation: float
    towards: str
    """The class that the correlation is with."""


class BoneFigure(StickFigure):
    node: str
    method: Literal["weights", "exchange"]
    """From the node's weights, which gives shares that add up to 1; or by what the node loses
    when a bone moves as another participant's does."""
    shares: list[float]
    """Each bone's, of the covariance between the node's held-out scores and the outcome."""
    features: list[FeatureShare] = []
    """Those with the largest shares."""


class Calibration(BaseModel):
    points: list[tuple[float, float]]
    """The mean predicted and the mean observed, in bins of ten participants or more."""
    squared_error: float
    """Its mean, which for groups is the Brier score."""


class PredictiveValues(BaseModel):
    prevalence: float
    positive: Estimate | None
    negative: Estimate | None


class Subgroup(BaseModel):
    variable: str
    level: str
    participants: int
    figures: Figures


class Evaluation(BaseModel):
    """The model and its baselines, on participants whom none of them trained on."""

    participants: list[int]
    """Of each class."""
    independent_groups: int
    figures: dict[str, Figures]
    """By the keys of `TITLES`."""
    over_confounds: Estimate | None = Field(
        validation_alias=AliasChoices("over_confounds", "auc_over_confounds")
    )
    added: Estimate | None = Field(validation_alias=AliasChoices("added", "auc_added"))
    """The model's lead over the confounds, and what it adds to them, in the result's `measure`."""
    roc: dict[str, list[tuple[float, float]]]
    calibration: Calibration | None = None
    predictive_values: list[PredictiveValues] = []
    characteristics: list[list[str]] = []
    """The participants by class, under a row of headings."""

    def figure_table(self) -> list[list[str]]:
        titled = {TITLES[name]: figures for name, figures in self.figures.items()}
        return _figure_table(f"On {sum(self.participants)} participants", titled)

    def predictive_table(self) -> list[list[str]]:
        rows = [
            [
                f"{100 * own.prevalence:g}%",
                *(value.as_percent() if value else "" for value in (own.positive, own.negative)),
            ]
            for own in self.predictive_values
        ]
        headings = ["Prevalence", "Positive predictive value", "Negative predictive value"]
        return [headings, *rows] if rows else []


class CohortResult(Result, Evaluation):
    """As an `Evaluation`, it is the cross-validation."""

    kind: Literal["study"] = "study"
    measure: Measure = "auc"
    folds: list[CohortFold]
    final: CohortFold
    """The choice on all the folds, which is the model. Its figures are inner ones."""
    external: Evaluation | None = None
    """Of that model, on the participants whose rows are marked as test."""
    subgroups: list[Subgroup] = []
    windows: int
    size: str
    voters: int
    voter_settings: list[dict[str, Any]] = []
    steps: int
    wanted_sensitivity: float | None = None
    cautions: list[str] = []
    """Where the budget bought less than was asked for."""
    confounds: list[str]
    permutations: Permutations | None
    nodes: list[CohortNodeResult]
    bones: list[BoneFigure] = []
    edges: EdgeFigure | None = None
    """Both only where their node is in the model and beats chance."""
    test: dict[str, float | None]
    """Plain accuracies over participants, under the names that searches of actions use."""

    def verdict(self) -> list[str]:
        name = "AUC" if self.measure == "auc" else self.measure
        assert self.over_confounds and self.added
        lead, added = self.over_confounds, self.added
        place = "above" if lead.low > 0 else "below" if lead.high < 0 else "not clearly apart from"
        sentences = [
            f"The model {self._standing(self)}",
            f"That is {place} a baseline that sees only {', '.join(self.confounds)}: "
            f"{lead.as_number('+z.2f')}.",
            f"The model {_adds(added)} the confounds: with it, their {name} changes by "
            f"{added.as_number('+z.2f')}.",
        ]
        if external := self.external:
            where = f"On the {sum(external.participants)} external participants"
            sentences.append(
                f"{where}, the model {self._standing(external)} It {_adds(external.added)} the "
                f"confounds there: {external.added.as_number('+z.2f')}."
                if external.added
                else f"{where}, the outcome varies too little to measure the {name}."
            )
        if test := self.permutations:
            sentences.append(
                f"Against {test.count} whole studies on shuffled labels, p = {test.p_value:.2g}."
            )
        if self.number > 1:
            sentences.append(f"This study has scored its test folds {self.number} times.")
        return sentences + self.cautions

    def subject(self, classes: Sequence[str]) -> str:
        return f"Research {'classifier' if self.measure == 'auc' else 'model'} of participants"

    def table(self) -> list[list[str]]:
        return self.figure_table()

    def method(self, classes: Sequence[str]) -> str:
        counted = f"Sensitivity is for {classes[1]}. " * ("sensitivity" in self.figures["model"])
        who = "the cross-validated" if self.external else "the"
        return (
            f"{counted}The table is cross-validated. This model was then fitted on all {who} "
            "participants, so none of them can test it."
        )

    def limits(self) -> list[str]:
        return [
            "Its probabilities assume that all labels are equally common. They are no risk."
            if self.measure == "auc"
            else "Its estimates lean towards the mean of those it was fitted on.",
            "Whatever else differs between participants, such as the room, may be what it sees.",
            "Of two people in a clip, the participant must come first.",
        ]

    def facts(self) -> dict[str, Any]:
        facts = {k: v for k, v in super().facts().items() if k not in ("edges", "roc")}
        (_, *headings), *rows = self.figure_table()
        key = "balanced_accuracy" if self.measure == "auc" else self.measure
        main = _cell(key, self.figures["model"][key]).split()[0]
        parts = {f"{s.variable}: {s.level} ({s.participants})": s.figures for s in self.subgroups}
        return facts | {
            f"{self.measure}_over_confounds": facts["over_confounds"],
            f"{self.measure}_added": facts["added"],
            "headline": f"{main} {_heading(key).lower()}",
            "figure_rows": rows,
            "headings": headings,
            "titles": TITLES,
            "tables": {
                "figures": self.figure_table(),
                "predictive_values": self.predictive_table(),
                "subgroups": _figure_table("Subgroup (participants)", parts) if parts else [],
                "external_figures": self.external.figure_table() if self.external else [],
                "external_predictive_values": self.external.predictive_table()
                if self.external
                else [],
            },
            "use": RESEARCH_ONLY,
        }

    def metrics(self) -> dict[str, float | None]:
        """A label may hold characters that MLflow refuses in a key, so recalls are left out."""
        evaluations = {"test": self} | ({"external": self.external} if self.external else {})
        return super().metrics() | {
            f"{split}/{'' if name == 'model' else f'{name}_'}{key}": estimate.value
            for split, evaluation in evaluations.items()
            for name, figures in evaluation.figures.items()
            for key, estimate in figures.items()
            if key in _HEADINGS
        }

    def _standing(self, evaluation: Evaluation) -> str:
        own = evaluation.figures["model"][self.measure]
        told, name = ("tells the groups apart", "AUC")
        if self.measure == "correlation":
            told, name = "follows the outcome", "correlation"
        beats = own.low > CHANCE[self.measure]
        return f"{told if beats else 'is not shown to beat chance'}: {name} {own.as_number()}."


def _adds(added: Estimate) -> str:
    return "adds to" if added.low > 0 else "is not shown to add to"


def _figure_table(corner: str, rows: Mapping[str, Figures]) -> list[list[str]]:
    present = dict.fromkeys(key for figures in rows.values() for key in figures)
    keys = [k for k in _HEADINGS if k in present] + [k for k in present if k not in _HEADINGS]
    return [
        [corner, *map(_heading, keys)],
        *(
            [title, *(_cell(key, figures[key]) if key in figures else "" for key in keys)]
            for title, figures in rows.items()
        ),
    ]


def _heading(key: str) -> str:
    return _HEADINGS.get(key, key[0].upper() + key[1:])


def _cell(key: str, estimate: Estimate) -> str:
    is_rate = key not in ("auc", "correlation", "mean_absolute_error")
    return estimate.as_percent() if is_rate else estimate.as_number()
