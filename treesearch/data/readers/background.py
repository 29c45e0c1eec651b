"""The time between the marked scenes of a recording, as clips of one more class."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treesearch.data.clips import BACKGROUND, UNREADABLE, Clip, Source
from treesearch.data.readers.request import Request
from treesearch.data.readers.scenes import (
    Scene,
    SceneSource,
    by_recording,
    open_scene,
    read_scenes,
)
from treesearch.errors import UserError

_PARTS_A_SCENE = 3


def with_background(opened: Source, request: Request) -> Source:
    """The source, with parts of its unmarked time that are as long as its scenes tend to be."""
    scenes = opened.scenes if isinstance(opened, SceneSource) else []
    lengths = [scene.end - (scene.start or 0) for scene in scenes if scene.end]
    added: dict[object, list[Scene]] = {}
    for number, marked in enumerate(by_recording(scenes) if lengths else ()):
        try:
            bodies, first = open_scene(replace(marked[0], start=None, end=None), opened.layout)
        except UNREADABLE:
            continue  # Its scenes are skipped with the reason.
        # Splits keep the clips of one recording together.
        recording = marked[0].clip.recording or f"{BACKGROUND}{number}"
        marked = [replace(s, clip=replace(s.clip, recording=recording)) for s in marked]
        parts = list(_parts(marked, first, first + len(bodies), lengths, seed=number))
        kept = np.linspace(0, len(parts) - 1, min(len(parts), _PARTS_A_SCENE * len(marked)))
        added[marked[0].place] = [*marked, *(parts[round(place)] for place in kept)]
    if not any(scene.clip.label == BACKGROUND for own in added.values() for scene in own):
        raise UserError(
            "--background needs a manifest that marks scenes, by start and end, in recordings "
            "that have time between them. Mark them, or leave the option out."
        )
    others = [scene for scene in scenes if scene.place not in added]
    every = [*(scene for own in added.values() for scene in own), *others]
    return replace(read_scenes(request, every, opened.protocols), notes=opened.notes)


def _parts(
    marked: list[Scene], first: int, last: int, lengths: list[int], seed: int
) -> Iterator[Scene]:
    """Each has the subject and the split of the scene after it, or else of the last scene."""
    # NumPy keeps a bit generator's raw stream the same from version to version.
    random, start = np.random.PCG64(seed), first
    ordered = sorted(marked, key=lambda scene: scene.start or 0)
    for scene in (*ordered, replace(ordered[-1], start=last)):
        limit = min(scene.start or 0, last)
        while limit - start >= min(lengths):
            end = min(start + lengths[random.random_raw() % len(lengths)], limit)
            yield Scene(_like(scene.clip, start, end), scene.place, start, end)
            start = end
        start = max(start, scene.end or last)


def _like(clip: Clip, start: int, end: int) -> Clip:
    name = clip.id.rpartition("@")[0] or clip.id
    columns = {k: cell for k, cell in clip.columns.items() if not k.startswith(("start", "end"))}
    return replace(clip, id=f"{name}@{start}-{end}", label=BACKGROUND, columns=columns)
