"""What every kind of search reports. The terminal, MLflow and the model card read only this."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

TITLES = {
    "fused": "Fused tree",
    "hard": "Hard-routed tree",
    "flat": "Flat model",
    "flat_ensemble": "Flat ensemble",
    "oracle": "Oracle-routed tree (upper bound)",
}
RESEARCH_ONLY = "For research only: it is no diagnosis, and no basis for decisions about a person."
_METRIC_KEYS = {
    "fused": "accuracy",
    "fused_log_loss": "log_loss",
    "balanced": "balanced_accuracy",
    "macro_f1": "macro_f1",
    "majority": "majority_accuracy",
    "hard": "hard_accuracy",
    "oracle": "oracle_accuracy_upper_bound",
    "flat": "flat_accuracy",
    "flat_log_loss": "flat_log_loss",
    "flat_ensemble": "flat_ensemble_accuracy",
    "flat_ensemble_log_loss": "flat_ensemble_log_loss",
}


class Result(BaseModel):
    """Pooled over the folds."""

    number: int
    """How many times this search has now scored the test split."""
    folds: Sequence[Any]
    test: Mapping[str, Any]
    intervals: dict[str, tuple[float, float]]
    val: dict[str, float]

    @abstractmethod
    def subject(self, classes: Sequence[str]) -> str:
        """What the model is, in a few words."""

    @abstractmethod
    def table(self) -> list[list[str]]:
        """The main figures as text, under a row of headings."""

    @abstractmethod
    def verdict(self) -> list[str]:
        """A sentence on each baseline, whichever way it went."""

    @abstractmethod
    def method(self, classes: Sequence[str]) -> str:
        """How the figures relate to the model that is promoted."""

    @abstractmethod
    def limits(self) -> list[str]: ...

    def facts(self) -> dict[str, Any]:
        """What `--json` prints of it."""
        return self.model_dump(mode="json", exclude={"number"}) | {
            "times_tested": self.number,
            "verdict": self.verdict(),
        }

    def metrics(self) -> dict[str, float | None]:
        """For MLflow."""
        return as_metrics("val", self.val) | as_metrics("test", self.test)


def as_metrics(split: str, figures: Mapping[str, float | None]) -> dict[str, float | None]:
    """Every key begins with the split that it was measured on."""
    return {f"{split}/{key}": figures.get(name) for name, key in _METRIC_KEYS.items()}
