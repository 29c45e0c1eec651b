"""Classifies files of clips with a registered tree."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.clips import Clip, Skipped
from treesearch.data.readers import read_for_prediction
from treesearch.data.readers.times import frame_rate
from treesearch.errors import UserError
from treesearch.model.answers import Prediction
from treesearch.model.cohort_model import CohortModel
from treesearch.model.tree_model import TreeModel
from treesearch.registry.loading import load_model
from treesearch.workspace import Workspace
from treesearch.workspace.result import RESEARCH_ONLY

_BATCH_FRAMES = 100_000


def predict(
    model_uri: str,
    format: str,
    source: str | Path,
    *,
    explain: bool = False,
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """Classify each clip of `source`. `model_uri` is `models:/NAME@ALIAS`, `models:/NAME/VERSION`
    or a model's folder. With `explain`, each prediction has its path through the tree."""
    model = load_model(model_uri, Workspace.locate(workspace))
    study = isinstance(model, CohortModel)
    skipped: list[dict[str, str]] = []

    def usable() -> Iterator[Clip]:
        # Where it is the order that is classified, the files' own is meant.
        default = "" if study else model.main_person
        for clip in read_for_prediction(format, source, model.layout, default):
            if isinstance(clip, Clip) and not _has_order(clip, model):
                clip = Skipped(clip.id, f"This model needs a {MAIN_PERSON} column in a manifest.")
            if isinstance(clip, Skipped):
                skipped.append({"clip": clip.clip, "reason": clip.reason})
            else:
                yield clip

    found = _pooled(model, usable()) if isinstance(model, CohortModel) else _each(model, usable())
    predictions = [
        {"clip": clip, "label": own.label, "probability": own.probability}
        | ({"path": own.explanation} if explain else {})
        for clip, own in found
    ]
    if not predictions:
        reason = f" {skipped[0]['clip']}: {skipped[0]['reason']}" if skipped else ""
        raise UserError(f"{source} holds no clip that can be used.{reason}")
    return {"predictions": predictions, "skipped": skipped} | (
        {"use": RESEARCH_ONLY} if study else {}
    )


def _has_order(clip: Clip, model: TreeModel | CohortModel) -> bool:
    return (
        not model.main_person
        or clip.keypoints.shape[1] == 1
        or bool(clip.columns.get(MAIN_PERSON))
    )


def _each(model: TreeModel, clips: Iterable[Clip]) -> Iterator[tuple[str, Prediction]]:
    for batch in _batches(clips):
        found = model.predict([clip.keypoints for clip in batch])
        yield from zip((clip.id for clip in batch), found, strict=True)


def _pooled(model: CohortModel, clips: Iterable[Clip]) -> Iterator[tuple[str, Prediction]]:
    """Each clip gets its participant's prediction. One without a subject stands alone."""
    numbers: dict[tuple[str, str], int] = {}
    ids, totals, people, scenes = [], [], [], []
    for clip in clips:
        fps = clip.columns.get("fps")
        ids.append(clip.id)
        totals.append(model.totals(clip.keypoints, frame_rate(fps) if fps else None))
        people.append(
            numbers.setdefault((clip.subject, "" if clip.subject else clip.id), len(numbers))
        )
        scenes.append(clip.columns.get("scene", "").strip())
    if ids:
        found = model.conclude(np.array(totals), np.array(people), scenes)
        yield from zip(ids, (found[person] for person in people), strict=True)


def _batches(clips: Iterable[Clip]) -> Iterator[list[Clip]]:
    batch: list[Clip] = []
    frames = 0
    for clip in clips:
        batch.append(clip)
        frames += len(clip.keypoints)
        if frames >= _BATCH_FRAMES:
            yield batch
            batch, frames = [], 0
    yield batch
