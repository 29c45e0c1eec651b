"""Recordings as their files hold them: not cleaned, and mapped from the disk where that can be."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.data.clips import UNREADABLE, Clip, Skipped, Source
from treesearch.data.conversion import converted
from treesearch.data.layout import Layout
from treesearch.data.readers.scenes import Scene, SceneSource, by_recording, open_scene


@dataclass(frozen=True, slots=True, eq=False)
class Untrimmed:
    clip: Clip
    bodies: np.ndarray
    first_frame: int
    """The file's own number for the first of `bodies`."""
    clean: Callable[[np.ndarray], np.ndarray]
    """Makes a clip in the model's layout of any part of `bodies`."""


def read_untrimmed(opened: Source, model_layout: Layout) -> Iterator[Untrimmed | Skipped]:
    """One for each clip. Formats that hold only trimmed clips give those."""
    if isinstance(opened, SceneSource):
        return (_opened(scene, opened.layout, model_layout) for scene in opened.scenes)
    clean = partial(clean_clip, layout=model_layout)
    return (
        Untrimmed(clip, clip.keypoints, 0, clean) if isinstance(clip, Clip) else clip
        for clip in opened.clips
    )


def read_marked(opened: Source, model_layout: Layout) -> Iterator[tuple[Untrimmed, list[Scene]]]:
    """Each whole recording that can be read and has scenes marked in it, with those scenes."""
    for scenes in by_recording(opened.scenes) if isinstance(opened, SceneSource) else ():
        whole = _opened(replace(scenes[0], start=None, end=None), opened.layout, model_layout)
        if isinstance(whole, Untrimmed):
            yield whole, scenes


def _opened(scene: Scene, own: Layout, model_layout: Layout) -> Untrimmed | Skipped:
    def clean(part: np.ndarray) -> np.ndarray:
        clip = clean_clip(part, own, scene.clip.columns.get(MAIN_PERSON, ""))
        return clip if own == model_layout else converted(clip, own, model_layout)

    try:
        return Untrimmed(scene.clip, *open_scene(scene, own), clean)
    except UNREADABLE as error:
        return scene.clip.skipped(error)
