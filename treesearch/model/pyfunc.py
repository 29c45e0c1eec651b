"""What `mlflow.pyfunc.load_model` calls for a registered tree."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.errors import UserError
from treesearch.model.cohort_model import CohortModel, load_any
from treesearch.model.tree_model import TreeModel


class TreeClassifier:
    def __init__(self, model: TreeModel | CohortModel) -> None:
        self._model = model

    def predict(self, model_input: np.ndarray, params: Any = None) -> pd.DataFrame:
        """Classify (clips, frames, people, joints, axes), or an object array of single clips.

        Frames with nobody in them are dropped from a clip's ends, so zeros or NaN can pad it.
        """
        clips = []
        for number, clip in enumerate(model_input):
            try:
                clips.append(clean_clip(clip, self._model.layout, self._model.main_person))
            except UserError as error:
                raise MlflowException.invalid_parameter_value(f"Clip {number}: {error}") from None
        rows = [(p.label, p.probability, p.explanation) for p in self._model.predict(clips)]
        return pd.DataFrame(rows, columns=["label", "probability", "path"])


def _load_pyfunc(data_path: str) -> TreeClassifier:
    return TreeClassifier(load_any(Path(data_path)))
