"""What `predict` and the MLflow model need of a model, whichever task trained it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from treesearch.data.layout import Layout
from treesearch.model.answers import Prediction

_BATCH_FRAMES = 100_000


@dataclass(frozen=True, slots=True)
class NamedClip:
    """A cleaned clip, with what its source tells of it."""

    name: str
    keypoints: np.ndarray
    subject: str = ""
    scene: str = ""
    fps: float | None = None


@dataclass(frozen=True, slots=True)
class NamedPrediction:
    name: str
    """The clip's, or the participant's."""
    prediction: Prediction
    details: Mapping[str, object] = field(default_factory=dict)
    """More keys for its row of `predict --json`. `summary` is printed in place of the
    probability."""


class SavedModel(ABC):
    layout: Layout
    classes: tuple[str, ...]
    device: str
    """Where its networks and ridge models run."""
    unit: ClassVar[Literal["clip", "participant"]] = "clip"
    """What one prediction is about."""

    @property
    @abstractmethod
    def main_person(self) -> str:
        """`first` if the order of two people in a clip matters to the model."""

    @property
    def compares_people(self) -> bool:
        """Whether that order is itself what it classifies."""
        return False

    @abstractmethod
    def predict(
        self, clips: Sequence[np.ndarray], accuracy: float | None = None
    ) -> list[Prediction]:
        """One prediction for each clip. The clips have been through `clean_clip`. With an
        `accuracy`, each also has an `answer` that is right about that often."""

    def predict_named(
        self, clips: Iterable[NamedClip], accuracy: float | None = None
    ) -> Iterator[NamedPrediction]:
        """One prediction for each `unit`, without holding all the clips in memory."""
        for batch in batches(clips):
            found = self.predict([clip.keypoints for clip in batch], accuracy)
            yield from map(NamedPrediction, (clip.name for clip in batch), found)


def batches(clips: Iterable[NamedClip]) -> Iterator[list[NamedClip]]:
    batch: list[NamedClip] = []
    frames = 0
    for clip in clips:
        batch.append(clip)
        frames += len(clip.keypoints)
        if frames >= _BATCH_FRAMES:
            yield batch
            batch, frames = [], 0
    yield batch
