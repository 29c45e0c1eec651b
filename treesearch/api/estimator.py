"""The search as a scikit-learn classifier."""

import tempfile
import unicodedata
import uuid
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from treesearch.api.datasets import import_dataset
from treesearch.api.searches import search
from treesearch.data.clips import Clip
from treesearch.data.layout import Layout
from treesearch.data.readers import read_for_prediction
from treesearch.data.text import one_spelling
from treesearch.errors import UserError
from treesearch.model.checked_model import CheckedModel
from treesearch.model.tree_model import TreeModel
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder

_BATCH_CLIPS = 1024
# What is left of the model's opinion of a clip that it cannot judge: only the classes' order.
_TRACE = 1e-3


class TreeClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Searches for the best tree of classifiers, and predicts with it.

    X is an array or a list of clips, each (frames, joints, axes) or (frames, people, joints,
    axes), in the `layout` that is named or written in a file. `spec`, `budget`, `overrides` and
    `workspace` are those of `treesearch.search`. `name` names the dataset and the search; without
    it each fit gets a new one. With `check`, a clip that is unlike all training clips gets almost
    equal probabilities and a warning, and it is an error if every clip is.

    After `fit`, `classes_` holds the labels, `search_` the name to give `treesearch.promote`, and
    `result_` what the search returned. A pickle holds the weights and no clip.
    """

    def __init__(
        self,
        spec: str | Path | Mapping[str, Any] = "auto",
        *,
        layout: str | Path | Layout | None = None,
        budget: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        name: str | None = None,
        check: bool = True,
        workspace: str | Path | None = None,
    ) -> None:
        self.spec = spec
        self.layout = layout
        self.budget = budget
        self.overrides = overrides
        self.name = name
        self.check = check
        self.workspace = workspace

    def fit(self, X: Any, y: Any, groups: Iterable[Any] | None = None) -> Self:
        """`groups` are the clips' subjects, whom every split keeps on one side.

        The search holds clips out to choose the tree and to score it. The chosen tree is then
        trained once more, on all of X.
        """
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes, numbers = np.unique(y, return_inverse=True)
        names, home = class_names(classes), Workspace.locate(self.workspace).root
        name = self.name or f"fit-{uuid.uuid4().hex[:12]}"
        given: dict[str, Any] = {"labels": np.array(names)[numbers], "subjects": groups}
        data = import_dataset("arrays", X, name=name, layout=self.layout, workspace=home, **given)
        _warn_of([(row["clip"], row["reason"]) for row in data["skipped"]], "left out of training")
        overrides = {"final_fit": True, **(self.overrides or {})}
        result = search(
            self.spec,
            data=name,
            name=name,
            budget=self.budget,
            overrides=overrides,
            workspace=home,
        )
        folder = SearchFolder(Workspace.locate(home), name)
        model = folder.results(folder.finished()[1].number) / "model"
        self._files = {path.name: path.read_bytes() for path in model.iterdir()}
        self.classes_, self.search_, self.result_ = classes, name, result
        self.__dict__.pop("_loaded", None)
        return self

    def predict(self, X: Any) -> np.ndarray:
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(clips, classes), in the order of `classes_`."""
        clips, names = self._clips(X), class_names(self.classes_)
        checked = replace(self._loaded, check=self.check)
        chances = np.full((len(clips), len(names)), 1 / len(names))
        skipped = []
        for first in range(0, len(clips), _BATCH_CLIPS):
            batch = clips[first : first + _BATCH_CLIPS]
            for row, found in enumerate(checked.predict(batch), first):
                weight = 1.0
                if isinstance(found, str):
                    skipped.append((str(row), found))
                    weight, [found] = _TRACE, replace(checked, check=False).predict([clips[row]])
                if not isinstance(found, str):
                    own = np.array([found.probabilities.get(name, 0) for name in names])
                    chances[row] = (1 - weight) * chances[row] + weight * own / own.sum()
        if len(skipped) == len(clips):
            raise UserError(f"No clip can be judged. Clip 0: {skipped[0][1]}")
        _warn_of(skipped, "given almost equal probabilities")
        return chances

    def transform(self, X: Any) -> np.ndarray:
        """(clips, features): the embeddings that the tree's first voter reads."""
        clips, model = [], self._loaded.model
        for number, clip in enumerate(self._clips(X)):
            if isinstance(clip, str):
                raise UserError(f"Clip {number}: {clip}")
            clips.append(clip)
        assert isinstance(model, TreeModel)
        return model.embed(clips)

    def _clips(self, X: Any) -> list[np.ndarray | str]:
        model = self._loaded.model
        clips = read_for_prediction("arrays", X, model.layout, model.main_person)
        return [clip.keypoints if isinstance(clip, Clip) else clip.reason for clip in clips]

    @cached_property
    def _loaded(self) -> CheckedModel:
        check_is_fitted(self)
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self._files.items():
                Path(folder, name).write_bytes(content)
            return CheckedModel.load(Path(folder))

    def __getstate__(self) -> dict[str, Any]:
        """The model travels as its files, whose format has a version."""
        return {key: value for key, value in super().__getstate__().items() if key != "_loaded"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.allow_nan = False, True
        tags.non_deterministic = True  # The budget is time.
        return tags


def class_names(classes: np.ndarray) -> list[str]:
    """The labels as text, numbered if import would take two of them for one or for none."""
    names = one_spelling(unicodedata.normalize("NFC", str(label)) for label in classes.tolist())
    if len(set(names) - {""}) == len(names):
        return names
    return [f"{name} #{number}".strip() for number, name in enumerate(names)]


def _warn_of(clips: list[tuple[str, str]], fate: str) -> None:
    if clips:
        reasons = "".join(f"\n  Clip {clip}: {reason}" for clip, reason in islice(clips, 5))
        warnings.warn(
            f"{len(clips)} clips cannot be judged, and were {fate}.{reasons}", stacklevel=3
        )
