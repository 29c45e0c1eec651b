"""What `mlflow.pyfunc.load_model` calls for a registered tree."""

from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from treesearch.data.cleaning.raw_clips import LayoutMismatch, clean_clip, frames_first
from treesearch.errors import UserError
from treesearch.model.answers import Prediction
from treesearch.model.checked_model import CheckedModel, cleaned_or_reason
from treesearch.model.signature import COLUMNS


class ServedTree:
    def __init__(self, checked: CheckedModel) -> None:
        self._checked = checked

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row for each clip. That of a clip which was skipped has only a `reason`.

        Frames with nobody in them are dropped from a clip's ends, so zeros or NaN can pad it.
        """
        params = params or {}
        checked = replace(self._checked, check=params.get("check") is not False)
        try:
            found = checked.predict(self._cleaned(model_input), params.get("accuracy"))
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        table = pd.DataFrame(map(_row, found), columns=list(COLUMNS), dtype=object)
        # A column with gaps keeps them as None, because JSON has no NaN.
        whole = table.columns[table.notna().all()]
        return table.assign(**table[whole].infer_objects())

    def _cleaned(self, model_input: Any) -> list[np.ndarray | str]:
        """Each clip or what is wrong with it. A request without one sound clip is an error."""
        model = self._checked.model

        def clean(clip: np.ndarray) -> np.ndarray:
            return clean_clip(frames_first(clip), model.layout, model.main_person)

        try:
            clips = [cleaned_or_reason(clean, clip) for clip in _each_clip(model_input)]
        except LayoutMismatch as error:
            raise UserError(f"A clip does not match the model. {error}") from None
        if clips and all(isinstance(clip, str) for clip in clips):
            raise UserError(f"Clip 0: {clips[0]}")
        return clips


def _each_clip(given: Any) -> Iterator[np.ndarray]:
    """An array of three axes is one clip, and one of four holds clips of one person each."""
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    try:
        given = _unpacked(given)
        clips = given.values() if isinstance(given, Mapping) else given
        for clip in [given] if getattr(given, "ndim", 0) == 3 else clips:
            # JSON's null becomes NaN.
            yield np.asarray(_unpacked(clip), np.float32)
    except (TypeError, ValueError, EOFError, MemoryError):
        raise UserError(
            "Give an array, list or dict of clips, each an array of numbers that is shaped "
            "(frames, people, joints, axes) or (frames, joints, axes). An array may also come as "
            "the bytes of a .npy file, or as those bytes in base64."
        ) from None


def _unpacked(given: Any) -> Any:
    """An array in place of a .npy file's bytes, which JSON carries as base64."""
    if isinstance(given, np.ndarray) and given.ndim == 0:
        given = given.item()
    if isinstance(given, str):
        given = b64decode(given)
    if isinstance(given, bytes):
        return np.lib.format.read_array(BytesIO(given), allow_pickle=False)
    return given


def _row(found: Prediction | str) -> list[Any]:
    if isinstance(found, str):
        return [*[None] * (len(COLUMNS) - 1), found]
    given = (found.label, found.probability, found.explanation, found.probabilities)
    return [*given, found.cost, found.answer, None]


def _load_pyfunc(data_path: str) -> ServedTree:
    return ServedTree(CheckedModel.load(Path(data_path)))
