"""What a finished search of action trees keeps in its record."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from treesearch.workspace.result import TITLES, Result

_SIGNIFICANCE = 0.05
_MORE_TITLES = {
    "balanced": "Fused tree, balanced accuracy",
    "macro_f1": "Fused tree, macro F1",
    "top5": "Fused tree, top-5",
    "majority": "Always the commonest class",
}
_MOST_NAMED = 8


class Reliance(BaseModel):
    """The share of a node's margin that is lost without each body part's or moment's movement."""

    clips: int
    parts: dict[str, float]
    moments: dict[str, float]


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
    test_balanced_accuracy: float | None = None
    """The mean recall of its sides."""
    test_majority: float | None = None
    """The share of its commonest side."""
    test_errors: int = 0
    """Wrong predictions whose path first left the true one here."""
    test_cost: float | None = None
    """Of a whole prediction, in flat models: the mean over the clips beneath it."""
    reliance: Reliance | None = None
    """Only the last fold's tree is explained, as far as there is time."""


class TrialPoint(BaseModel):
    number: int
    state: str
    log_loss: float | None
    settings: dict[str, Any] = {}
    """Those of MS²L and the IAM."""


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
    reason: str = ""
    """Why this tree was chosen, or why not."""


class VoterResult(BaseModel):
    kind: Literal["encoder", "ridge"]
    share: float
    """Of the vote, when every voter is asked."""
    cost: float
    """Of asking it, in flat models."""
    val_log_loss: float
    val_accuracy: float
    is_flat_model: bool
    settings: dict[str, Any]


class GradedPoint(BaseModel):
    """What test clips got when an accuracy was asked for, with the tree and by plain refusal."""

    asked: float
    accuracy: float
    vagueness: float
    refusal_accuracy: float
    refusal_vagueness: float


class Effect(BaseModel):
    """Of a change in one setting on the validation log-loss. None if too few trials had it."""

    setting: str
    change: str
    trials: int
    value: float | None = None
    interval: tuple[float, float] | None = None


class ClassResult(BaseModel):
    test_clips: int
    predicted: int
    """The test clips that were given this label."""
    recall: float | None


class FoldResult(BaseModel):
    name: str
    clips: dict[str, int]
    tree: list[Any]
    fusion: dict[str, Any]
    size: str
    encoders: int
    ensemble: int
    """Voters in the flat ensemble."""
    training_seconds: dict[str, float]
    nodes: list[NodeResult]
    val: dict[str, float]
    test: dict[str, float]
    trees_scored: int
    trials: list[TrialPoint]
    importance: dict[str, float]
    front: list[FrontPoint]
    # A record of format 1 has none of the following.
    voters: list[VoterResult] = []
    """In the order that a clip asks them."""
    cost: dict[str, float] = {}
    """The mean over test clips, in flat models."""
    graded: list[GradedPoint] = []
    untrained: list[str] = []
    """Classes without a training clip."""
    effects: list[Effect] = []
    screening: list[TrialPoint] = []
    screening_effects: list[Effect] = []
    """Of the short trials, which differ only in MS²L and the warm-up."""
    body_parts: dict[str, list[int]] = {}
    """The joints behind the names in the nodes' `reliance`."""
    caveats: list[str] = []
    frozen: dict[str, Any] | None = None
    """The winner, as the spec's `frozen` takes it."""


class PairedTest(BaseModel):
    """Of two classifiers on the same clips."""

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
    per_class: dict[str, ClassResult] = Field(default_factory=dict)
    confusion: list[list[int]] = Field(default_factory=list)
    """[true, predicted]"""
    cost: dict[str, float] = Field(default_factory=dict)
    graded: list[GradedPoint] = Field(default_factory=list)
    resampled_subjects: int = 0
    """How many the intervals and tests count. 0: they count clips."""
    overrun: float = 0.0
    """Seconds past the budget, if they are worth a mention."""
    final_fit: bool = False

    def subject(self, classes: Sequence[str]) -> str:
        return f"Decision tree of {len(classes)} skeleton actions"

    def table(self) -> list[list[str]]:
        rows = [
            [title, f"{self.test[name]:.1%}", "{:.1%} to {:.1%}".format(*self.intervals[name])]
            for name, title in TITLES.items()
        ]
        rows += [[t, f"{self.test[n]:.1%}", ""] for n, t in _MORE_TITLES.items() if n in self.test]
        return [[f"On {self.test_clips:,} test clips", "Accuracy", "95% interval"], *rows]

    def verdict(self) -> list[str]:
        sentences = [self._against(name, test) for name, test in self.against.items()]
        untrained = list(dict.fromkeys(name for fold in self.folds for name in fold.untrained))
        missed = [
            name
            for name, own in self.per_class.items()
            if own.test_clips and not own.predicted and name not in untrained
        ]
        for title, names in ("Without a training clip", untrained), ("Never predicted", missed):
            if names:
                more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
                sentences.append(f"{title}: {', '.join(names[:_MOST_NAMED])}{more}.")
        sentences += self._caveats()
        if self.overrun:
            sentences.append(f"The search ran {self.overrun:.0f} s over its budget.")
        if self.number > 1:
            sentences.append(f"This search has scored its test split {self.number} times.")
        return sentences

    def _caveats(self) -> list[str]:
        """Each once, with the first fold's advice, and saying so if it holds for some folds."""
        alike: dict[str, list[str]] = {}
        for caveat in (caveat for fold in self.folds for caveat in fold.caveats):
            alike.setdefault(caveat.partition(". ")[0], []).append(caveat)
        return [
            f"In {len(own)} of {len(self.folds)} folds: " * (len(own) < len(self.folds)) + own[0]
            for own in alike.values()
        ]

    def method(self, classes: Sequence[str]) -> str:
        if len(self.folds) > 1:
            return (
                f"The figures are pooled over {len(self.folds)} folds, each searched on its own. "
                "This model is the last fold's tree, trained further on all the clips: the "
                "figures estimate its accuracy, and no clip of the dataset can test it."
            )
        further = " It then learned the test clips too, so they can no longer test it."
        tested = "The model was refitted on the training and validation clips, then tested."
        return tested + further * self.final_fit

    def limits(self) -> list[str]:
        return [
            "Every clip gets one of the classes, also a clip of some other action.",
            self.uncertainty(),
        ]

    def uncertainty(self) -> str:
        if self.resampled_subjects:
            return (
                f"The intervals and p-values resample the {self.resampled_subjects} test subjects."
            )
        return (
            "The intervals and p-values treat clips as independent, so they understate how much "
            "another set of people would change the figures."
        )

    def facts(self) -> dict[str, Any]:
        facts = super().facts()
        for fold in facts["folds"]:
            del fold["frozen"]
        encoders = [voter for voter in self.folds[-1].voters if voter.kind == "encoder"]
        best = min(encoders, key=lambda voter: voter.val_log_loss, default=None)
        return facts | {
            "figure_rows": self.table(),
            "uncertainty": self.uncertainty(),
            "settings": best.settings if best else {},
        }

    def metrics(self) -> dict[str, float | None]:
        return super().metrics() | {"test/cost": self.cost.get("fused")}

    def _against(self, name: str, test: PairedTest) -> str:
        """Only a significant lead is a win."""
        lead, baseline = test.only_first - test.only_second, TITLES[name].lower()
        clips = f"{abs(lead):,} of {self.test_clips:,} clips"
        if not lead:
            return f"The tree ties with the {baseline}."
        if test.p_value < _SIGNIFICANCE:
            outcome = "beats" if lead > 0 else "loses to"
            return f"The tree {outcome} the {baseline} by {clips} (p = {test.p_value:.2g})."
        return (
            f"The tree is {'ahead of' if lead > 0 else 'behind'} the {baseline} by {clips}, "
            f"which chance could explain (p = {test.p_value:.2g})."
        )
