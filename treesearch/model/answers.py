"""What a model says of one clip."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Prediction:
    label: str
    probability: float
    path: list[tuple[str, float]]
    """The side taken at each node on the way to the label, with that node's probability."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """Of every class."""
    cost: float | None = None
    """The work that this clip took, in flat models."""
    answer: list[str] | None = None
    """Where an accuracy was asked for: the classes under the node at which the clip stopped."""

    @property
    def explanation(self) -> str:
        return " > ".join(f"{side} {chance:.2f}" for side, chance in self.path)
