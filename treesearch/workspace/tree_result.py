"""What a finished search of action trees keeps in its record."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from treesearch.workspace.result import TITLES, Result

_SIGNIFICANCE = 0.05


class NodeResult(BaseModel):
    name: str
    sides: list[list[int]]
    side_names: list[str]
    named: bool
    """Whether an attribute makes this split."""
    own_network: bool
    val_clips: int
    val_accuracy: float | None
    test_clips: int = 0
    test_accuracy: float | None = None
    test_errors: int = 0
    """Wrong predictions whose path first left the true one here."""


class TrialPoint(BaseModel):
    number: int
    state: str
    log_loss: float | None


class FrontPoint(BaseModel):
    kind: str
    cost: float
    """Of a prediction, in flat models."""
    named_share: float
    accuracy: float
    log_loss: float
    efficient: bool = False
    """Whether no other tree is as good in log-loss, cost and names, and better in one."""
    chosen: bool = False


class FoldResult(BaseModel):
    name: str
    clips: dict[str, int]
    tree: list[Any]
    fusion: dict[str, Any]
    size: str
    encoders: int
    ensemble: int
    """Networks in the flat ensemble."""
    training_seconds: dict[str, float]
    nodes: list[NodeResult]
    val: dict[str, float]
    test: dict[str, float]
    trees_scored: int
    trials: list[TrialPoint]
    importance: dict[str, float]
    front: list[FrontPoint]


class PairedTest(BaseModel):
    """McNemar's exact test of two classifiers on the same clips."""

    only_first: int
    only_second: int
    """Clips that only the one or the other got right."""
    p_value: float


class TreeResult(Result):
    folds: list[FoldResult]
    test_clips: int
    test: dict[str, float]
    against: dict[str, PairedTest]
    """The fused tree against each baseline."""

    def subject(self, classes: Sequence[str]) -> str:
        return f"Decision tree of {len(classes)} skeleton actions"

    def table(self) -> list[list[str]]:
        return [[f"On {self.test_clips:,} test clips", "Accuracy", "95% interval"]] + [
            [title, f"{self.test[name]:.1%}", "{:.1%} to {:.1%}".format(*self.intervals[name])]
            for name, title in TITLES.items()
        ]

    def verdict(self) -> list[str]:
        sentences = []
        for name, test in self.against.items():
            lead, baseline = test.only_first - test.only_second, TITLES[name].lower()
            if not lead:
                sentences.append(f"The tree ties with the {baseline}.")
                continue
            sure = "" if test.p_value < _SIGNIFICANCE else ", which chance could explain"
            sentences.append(
                f"The tree {'beats' if lead > 0 else 'loses to'} the {baseline} by {abs(lead):,} "
                f"of {self.test_clips:,} clips (p = {test.p_value:.2g}{sure})."
            )
        if self.number > 1:
            sentences.append(f"This search has scored its test split {self.number} times.")
        return sentences

    def method(self, classes: Sequence[str]) -> str:
        if len(self.folds) == 1:
            return "The model was refitted on the training and validation clips, then tested."
        return (
            f"The figures are pooled over {len(self.folds)} folds, each searched on its own. "
            "This model is the last fold's tree, trained further on all the clips: the figures "
            "estimate its accuracy, and no clip of the dataset can test it."
        )

    def limits(self) -> list[str]:
        return [
            "Every clip gets one of the classes, also a clip of some other action.",
            "The intervals treat clips as independent, so they understate how much another set "
            "of people would change the figures.",
        ]

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"figure_rows": self.table()}
