"""What a finished study keeps in its record. Nothing here points at a participant."""

from typing import Literal

from pydantic import BaseModel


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


class StudyFold(BaseModel):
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


class StudyNodeResult(BaseModel):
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


class StudyResult(BaseModel):
    kind: Literal["study"] = "study"
    number: int
    folds: list[StudyFold]
    final: StudyFold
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
    nodes: list[StudyNodeResult]
    roc: dict[str, list[tuple[float, float]]]
    edges: EdgeFigure
    test: dict[str, float | None]
    """Plain accuracies over participants, under the names that searches of actions use."""
    intervals: dict[str, tuple[float, float]]
    val: dict[str, float]
