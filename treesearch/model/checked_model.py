"""A saved model that declines the clips which it cannot judge. Bundled into registered models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from treesearch.data.cleaning.raw_clips import LayoutMismatch
from treesearch.errors import UserError
from treesearch.model.answers import Prediction
from treesearch.model.cohort_model import load_any
from treesearch.model.device import prediction_device
from treesearch.model.saved_model import NamedClip, NamedPrediction, SavedModel, batches
from treesearch.model.training_range import TrainingRange

Cleaner = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, slots=True)
class CheckedModel:
    model: SavedModel
    training: TrainingRange | None
    check: bool = True

    @classmethod
    def load(cls, folder: Path, check: bool = True) -> "CheckedModel":
        """Onto a GPU, if there is one."""
        return cls(load_any(folder, prediction_device()), TrainingRange.load(folder), check)

    def predict_named(
        self, clips: Iterable[NamedClip], accuracy: float | None, skip: Callable[[str, str], None]
    ) -> Iterator[NamedPrediction]:
        """`skip` is given the name of each clip that is declined, and the reason."""
        _check_accuracy(accuracy)

        def kept() -> Iterator[NamedClip]:
            for batch in batches(clips):
                objections = self._objections([clip.keypoints for clip in batch])
                for clip, objection in zip(batch, objections, strict=True):
                    if objection:
                        skip(clip.name, objection)
                    else:
                        yield clip

        return self.model.predict_named(kept(), accuracy)

    def predict(
        self, clips: Sequence[np.ndarray | str], accuracy: float | None = None
    ) -> list[Prediction | str]:
        """For each cleaned clip, its prediction or else why it has none. Text in a clip's place
        is such a reason already."""
        _check_accuracy(accuracy)
        objections = iter(self._objections([c for c in clips if not isinstance(c, str)]))
        checked = [c if isinstance(c, str) else next(objections) or c for c in clips]
        kept = [clip for clip in checked if not isinstance(clip, str)]
        found = iter(self.model.predict(kept, accuracy) if kept else ())
        return [clip if isinstance(clip, str) else next(found) for clip in checked]

    def _objections(self, clips: Sequence[np.ndarray]) -> list[str]:
        if self.training and self.check:
            return self.training.objections(clips, self.model.layout)
        return [""] * len(clips)


def cleaned_or_reason(clean: Cleaner, clip: np.ndarray) -> np.ndarray | str:
    """Another layout stays an error, since it is never the fault of one clip."""
    try:
        return clean(clip)
    except LayoutMismatch:
        raise
    except UserError as error:
        return str(error)


def _check_accuracy(accuracy: float | None) -> None:
    if accuracy is not None and not 0 < accuracy <= 1:
        raise UserError(f"The accuracy is {accuracy:g}. Give a share up to 1, such as 0.99.")
