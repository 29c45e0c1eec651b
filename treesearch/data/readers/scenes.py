"""Clips that are whole pose files, or scenes cut from them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.cleaning.proportions import are_fractions, in_pixels, usual_aspect
from treesearch.data.cleaning.raw_clips import LayoutMismatch
from treesearch.data.clips import UNREADABLE, Clip, Skipped, Source
from treesearch.data.layout import Layout
from treesearch.data.parallel import map_in_order
from treesearch.data.readers.pose_files import open_recording
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import Request
from treesearch.data.readers.source_layout import SAMPLES, check_order, source_layout
from treesearch.data.readers.times import frame_rate, is_time
from treesearch.errors import UserError

_SPARE_FRAMES = 2
_SIZE = re.compile(r"\s*([1-9]\d{0,4})(?:\.0)?\s*[xX×*:]\s*([1-9]\d{0,4})(?:\.0)?\s*")


@dataclass(frozen=True, slots=True)
class Scene:
    clip: Clip
    place: Path | Recording
    """A pose file, or its content if that is already in memory."""
    start: int | None = None
    end: int | None = None
    """The first frame after the scene."""
    size: tuple[float, float] | None = None
    """The video's width and height."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SceneSource(Source):
    scenes: list[Scene]


def read_scenes(request: Request, scenes: list[Scene], protocols: Mapping[str, str]) -> Source:
    scenes = [replace(scene, size=_size(scene, request)) for scene in scenes]
    layout, notes = _layout(request, scenes)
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
        notes=tuple(notes),
    )


def by_recording(scenes: list[Scene]) -> list[list[Scene]]:
    """For each recording that has scenes marked in it, as against being one clip: its scenes."""
    groups: dict[Path | Recording, list[Scene]] = {}
    for scene in scenes:
        groups.setdefault(scene.place, []).append(scene)
    return [own for own in groups.values() if any(scene.start or scene.end for scene in own)]


def open_scene(scene: Scene, layout: Layout) -> tuple[np.ndarray, int]:
    """A scene's bodies, not yet cleaned, and the number of their first frame."""
    bodies, first = _open(scene, layout)
    return _cut(bodies, first, scene), max(scene.start or 0, first)


def _open(scene: Scene, layout: Layout) -> tuple[np.ndarray, int]:
    recording = open_recording(scene.place, layout)
    bodies = recording.fitted(layout)
    check_order(recording, bodies, layout)
    fits = bodies.shape[3] == len(layout.axes)
    if scene.size and layout.aspect and fits and are_fractions(bodies, layout):
        bodies = in_pixels(bodies, layout, *scene.size)
    return bodies, recording.first_frame


def _size(scene: Scene, request: Request) -> tuple[float, float] | None:
    """A manifest's `size` or `height` may also be a person's, and is then passed over."""
    cells = scene.clip.columns
    sides = f"{cells.get('width')}x{cells.get('height')}"
    if request.size and not _SIZE.fullmatch(request.size):
        raise UserError(f"--size is {request.size!r}. Give width and height, as in 1920x1080.")
    found = filter(None, map(_SIZE.fullmatch, (cells.get("size", ""), sides, request.size or "")))
    return next(((float(match[1]), float(match[2])) for match in found), None)


def _with_main_person(scene: Scene, default: str) -> Scene:
    columns = {**scene.clip.columns, MAIN_PERSON: scene.clip.columns.get(MAIN_PERSON) or default}
    return replace(scene, clip=replace(scene.clip, columns=columns))


def _layout(request: Request, scenes: list[Scene]) -> tuple[Layout, list[str]]:
    """The layout that was asked for, completed and checked on a few files from all over."""
    if request.layout and request.for_model:
        return request.layout, []
    places = list({scene.place: scene.size for scene in scenes}.items())
    step = len(places) // SAMPLES + 1
    samples, sizes, errors = [], [], []
    for place, size in chain.from_iterable(places[start::step] for start in range(step)):
        try:
            samples.append(open_recording(place, request.layout))
            sizes.append(size)
        except UNREADABLE as error:
            errors.append(error)
        if len(samples) == SAMPLES:
            break
    if not samples:
        if isinstance(errors[0], LayoutMismatch):
            raise errors[0]
        raise UserError(f"None of the {len(scenes)} clips can be used. {errors[0]}")
    layout, notes = source_layout(samples, request)
    if layout.up != "-y" or layout.aspect:
        return layout, notes
    if size := next(filter(None, sizes), None):
        return replace(layout, aspect=size[0] / size[1]), notes
    fitted = []
    for recording in samples:
        with suppress(LayoutMismatch):
            fitted.append(recording.fitted(layout))
    layout = replace(layout, aspect=usual_aspect(fitted, layout))
    if any(are_fractions(bodies, layout) for bodies in fitted):
        notes.append(
            "The poses are fractions of a video whose size is not given. It is taken to be "
            f"{layout.aspect:.2f} times as wide as high, unless a clip's limbs say otherwise. "
            "To be exact, give --size, or width and height columns."
        )
    return layout, notes


def _load(layout: Layout, scenes: list[Scene]) -> list[Clip | Skipped]:
    try:
        bodies, first_frame = _open(scenes[0], layout)
    except UNREADABLE as error:
        return [scene.clip.skipped(error) for scene in scenes]
    cut = partial(_cut, bodies, first_frame)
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
