"""The picture of a dataset that `inspect` draws."""

from pathlib import Path

import numpy as np

from dashboards.clip_sheet import draw_clips, save_sheet
from treesearch.data.dataset import Dataset
from treesearch.errors import UserError

_CLIPS_SHOWN = 6
_SUFFIXES = (".png", ".svg", ".pdf")


def draw_preview(dataset: Dataset, path: Path) -> None:
    """Draw a few clips, spread over the classes, from the front and with `up` pointing up."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"{path} must end in {' or '.join(_SUFFIXES)}.")
    layout = dataset.layout
    axes = [0, "xyz".index(layout.up[-1])]
    direction = np.array([1, -1 if layout.up.startswith("-") else 1])
    by_class = np.argsort(dataset.labels, kind="stable")
    picks = np.linspace(0, len(dataset) - 1, _CLIPS_SHOWN).round().astype(int)
    clips = []
    for index in by_class[np.unique(picks)]:
        clip, label = dataset.clips[index], dataset.labels[index]
        caption = f"{dataset.classes[label] if label >= 0 else 'no label'}\n{clip}"
        clips.append((caption, dataset.keypoints(clip)[..., axes] * direction))
    figure = draw_clips(clips, layout.bones, layout.mirror, f"{dataset.name}: {layout}")
    try:
        save_sheet(figure, path)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}. Change --out.") from error
