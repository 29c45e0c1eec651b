"""`evaluate`: how well a model does on labelled clips."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from treesearch.api.classification import classified, default_order, notice
from treesearch.data.clips import Clip, Skipped, Source
from treesearch.data.copies import CopyFinder
from treesearch.data.dataset import Dataset
from treesearch.data.layout import Layout
from treesearch.data.readers import open_for_model
from treesearch.data.readers.untrimmed import read_marked
from treesearch.data.text import one_spelling
from treesearch.errors import UserError
from treesearch.evaluation.label_scores import label_scores
from treesearch.evaluation.segment_scores import segment_scores
from treesearch.model.checked_model import CheckedModel
from treesearch.model.saved_model import NamedPrediction
from treesearch.model.timeline import Segment, Segmenter, has_timeline, is_background
from treesearch.registry.loading import model_files
from treesearch.registry.provenance import training_clips
from treesearch.workspace import Where, Workspace

Compared = tuple[set[str], list[Segment], list[Segment]]
"""A recording's clips, its marked segments and those that were found."""


def evaluate(
    model_uri: str | Path,
    format: str,
    source: Any,
    *,
    labels: Iterable[Any] | None = None,
    layout: str | Path | Layout | None = None,
    fps: float | None = None,
    size: str | None = None,
    check: bool = True,
    workspace: Where = None,
) -> dict[str, Any]:
    """Score a model on the labelled clips of `source`, which is as for `predict`.

    `labels` has one for each clip of an array. `trained_on` counts the clips that the model
    trained on, and is None if its search is not in the workspace; `unseen` then scores the
    others. Where a manifest marks scenes in recordings, `timeline` scores the model's segments.
    """
    home = Workspace.locate(workspace)
    with model_files(str(model_uri), home) as folder:
        checked = CheckedModel.load(folder, check)
        model = checked.model
        training = training_clips(folder, model.classes, home)
    reading: dict[str, Any] = {"main_person": default_order(model), "fps": fps, "size": size or ""}
    opened = open_for_model(
        format, source, model.layout, layout, labelled=True, labels=labels, **reading
    )
    spelled = cache(lambda label: one_spelling([*model.classes, label])[-1])
    known: dict[str, Clip] = {}

    def labelled(copies: CopyFinder) -> Iterator[Clip | Skipped]:
        for clip in opened.clips:
            if isinstance(clip, Clip) and clip.label:
                label = spelled(clip.label)
                known[clip.id] = Clip(clip.id, label=label, subject=clip.subject)
                if training:
                    copies.add(clip.keypoints, label)
            elif isinstance(clip, Clip):
                clip = Skipped(clip.id, "It has no label. Give one in a manifest's label column.")
            yield clip

    with CopyFinder(model.layout) as copies:
        found, skipped = classified(checked, labelled(copies))
        _check_labels({clip.label for clip in known.values()}, model.classes)
        seen = _trained_on(copies, [*known], *training) if training else set()
    timelines = list(_timelines(checked, opened, known))

    def scores(left_out: set[str]) -> dict[str, Any] | None:
        kept = [each for each in found if left_out.isdisjoint(_clips_of(each))]
        if not kept:
            return None
        truth = [known[_clips_of(each)[0]].label for each in kept]
        pairs = [(marked, own) for ids, marked, own in timelines if left_out.isdisjoint(ids)]
        figures = label_scores(truth, [each.prediction for each in kept], model.classes)
        return figures | ({"timeline": segment_scores(pairs)} if pairs else {})

    scored = [known[clip] for each in found for clip in _clips_of(each)]
    people = {training[0].subjects[row] for row in training[1]} - {""} if training else set()
    trained_on = sum(clip.id in seen for clip in scored)
    return {
        **(scores(set()) or {}),
        "unit": model.unit,
        "trained_on": trained_on if training else None,
        "training_subjects": len({c.subject for c in scored} & people) if training else None,
        "unseen": scores(seen) if trained_on else None,
        "unknown_labels": sorted({clip.label for clip in scored} - set(model.classes)),
        "skipped": skipped,
    } | notice(model)


def _clips_of(found: NamedPrediction) -> list[str]:
    clips = found.details.get("clips")
    return clips if isinstance(clips, list) else [found.name]


def _check_labels(labels: set[str], classes: tuple[str, ...]) -> None:
    if labels.isdisjoint(classes):
        raise UserError(
            f"No label, such as {min(labels)!r}, is a class of the model. Label the clips with "
            f"its names: {', '.join(classes)[:300]}."
        )


def _trained_on(
    copies: CopyFinder, added: list[str], dataset: Dataset, rows: np.ndarray
) -> set[str]:
    """Those of the clips `added` to `copies` that are, or copy, one of the dataset's `rows`."""
    clips = compress(dataset.iter_keypoints(), np.isin(np.arange(len(dataset)), rows))
    for row, keypoints in zip(rows, clips, strict=True):
        copies.add(keypoints, dataset.classes[dataset.labels[row]])
    groups = (group for group in copies.groups(len(added)) if max(group) >= len(added))
    return {added[clip] for group in groups for clip in group if clip < len(added)}


def _timelines(
    checked: CheckedModel, opened: Source, known: Mapping[str, Clip]
) -> Iterator[Compared]:
    if not has_timeline(checked):
        return
    segmenter = Segmenter(checked)
    for recording, scenes in read_marked(opened, checked.model.layout):
        first = recording.first_frame
        last = first + len(recording.bodies)
        marked = [
            Segment(label, scene.start or first, scene.end or last)
            for scene in scenes
            if scene.clip.id in known and not is_background(label := known[scene.clip.id].label)
        ]
        found = segmenter.timeline(recording.bodies, recording.clean, first).segments
        yield {scene.clip.id for scene in scenes}, marked, found
