"""Clips that are whole pose files, or scenes cut from them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.cleaning.raw_clips import LayoutMismatch
from treesearch.data.clips import UNREADABLE, Clip, Skipped, Source
from treesearch.data.layout import Layout
from treesearch.data.parallel import map_in_order
from treesearch.data.readers.pose_files import open_recording
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import Request
from treesearch.data.readers.times import frame_rate, is_time
from treesearch.errors import UserError

_SPARE_FRAMES = 2


@dataclass(frozen=True, slots=True)
class Scene:
    clip: Clip
    place: Path | Recording
    """A pose file, or its content if that is already in memory."""
    start: int | None = None
    end: int | None = None
    """The first frame after the scene."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SceneSource(Source):
    scenes: list[Scene]


def read_scenes(request: Request, scenes: list[Scene], protocols: Mapping[str, str]) -> Source:
    layout = _layout(request, scenes)
    if request.main_person:
        scenes = [_with_main_person(scene, request.main_person) for scene in scenes]
    # Neighbouring rows that name one file share one reading of it.
    jobs = (list(group) for _, group in groupby(scenes, key=lambda scene: scene.place))
    clips: Iterator[list[Clip | Skipped]] = map_in_order(partial(_load, layout), jobs)
    return SceneSource(
        layout=layout,
        count=len(scenes),
        clips=chain.from_iterable(clips),
        protocols=protocols,
        scenes=scenes,
    )


def by_recording(scenes: list[Scene]) -> list[list[Scene]]:
    """For each recording that has scenes marked in it, as against being one clip: its scenes."""
    groups: dict[Path | Recording, list[Scene]] = {}
    for scene in scenes:
        groups.setdefault(scene.place, []).append(scene)
    return [own for own in groups.values() if any(scene.start or scene.end for scene in own)]


def open_scene(scene: Scene, layout: Layout) -> tuple[np.ndarray, int]:
    """A scene's bodies, not yet cleaned, and the number of their first frame."""
    recording = open_recording(scene.place, layout)
    first = recording.first_frame
    return _cut(recording.fitted(layout), first, scene), max(scene.start or 0, first)


def _with_main_person(scene: Scene, default: str) -> Scene:
    columns = {**scene.clip.columns, MAIN_PERSON: scene.clip.columns.get(MAIN_PERSON) or default}
    return replace(scene, clip=replace(scene.clip, columns=columns))


def _layout(request: Request, scenes: list[Scene]) -> Layout:
    """The layout that was asked for, completed from the first file that can be read."""
    if request.layout and not request.axes_from_data:
        return request.layout
    errors = []
    for place in dict.fromkeys(scene.place for scene in scenes):
        try:
            recording = open_recording(place, request.layout)
        except UNREADABLE as error:
            errors.append(error)
        else:
            return recording.layout_for(request)
    if isinstance(errors[0], LayoutMismatch):
        raise errors[0]
    raise UserError(f"None of the {len(scenes)} clips can be used. {errors[0]}")


def _load(layout: Layout, scenes: list[Scene]) -> list[Clip | Skipped]:
    try:
        recording = open_recording(scenes[0].place, layout)
        bodies = recording.fitted(layout)
    except UNREADABLE as error:
        return [scene.clip.skipped(error) for scene in scenes]
    cut = partial(_cut, bodies, recording.first_frame)
    return [scene.clip.loaded(partial(cut, scene), layout) for scene in scenes]


def _cut(bodies: np.ndarray, first_frame: int, scene: Scene) -> np.ndarray:
    start = max((scene.start or 0) - first_frame, 0)
    end = len(bodies) if scene.end is None else scene.end - first_frame
    # Times are often rounded up to the second.
    fps = scene.clip.columns.get("fps", "")
    slack = min(frame_rate(fps) if is_time(fps) else _SPARE_FRAMES, (end - start) / 2)
    if len(bodies) and (start >= len(bodies) or end <= 0 or end > len(bodies) + slack):
        raise UserError(
            f"The scene is at the frames {scene.start or 0} to {scene.end or 'the last'}, outside "
            f"its recording, which has the frames {first_frame} to "
            f"{first_frame + len(bodies) - 1}. Check its start, end and fps."
        )
    return bodies[start:end]
