"""The annotation pickles of pyskl and MMAction2, in 2D or 3D."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from treesearch.data.clips import UNREADABLE, Clip, Skipped, Source
from treesearch.data.layout import Layout
from treesearch.data.layouts import AXES
from treesearch.data.readers.packed import label_text, occupied_frames
from treesearch.data.readers.pickles import StoredArray, plain, read_pickle
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import Request
from treesearch.data.readers.source_layout import SAMPLES, source_layout
from treesearch.data.readers.toolkits import toolkit_source, with_ntu_facts
from treesearch.data.skeletons import COCO17, NTU25
from treesearch.errors import UserError

_SIDES = ("train", "val", "test")

_Arrays = tuple[Path, Any, Any]
"""A pickle, and where a clip's keypoints and scores are in it."""


def read(request: Request) -> Source:
    """One pickle that lists all clips, or a pickle for each video."""
    paths = request.files(".pkl", ".pickle")
    protocols: dict[str, dict[str, str]] = {}
    clips: list[Clip] = []
    arrays: list[_Arrays] = []
    for path in paths:
        content = read_pickle(path)
        annotations = _annotations(path, content)
        if len(paths) > 1 and len(annotations) > 1:
            request.one_file(".pkl", ".pickle")
        with path.open("rb") as file:
            protocols |= _protocols(
                content.get("split") if isinstance(content, dict) else None, file
            )
            for number, entry in enumerate(annotations):
                name = request.clip_id(path) if entry is content else number
                clips.append(_describe(name, entry, protocols, file))
                arrays.append((path, entry.get("keypoint"), entry.get("keypoint_score")))
    layout, notes = _layout(request, arrays)
    clips = with_ntu_facts(clips)
    source = toolkit_source(layout, clips, _loaded(clips, arrays, layout), list(protocols))
    return replace(source, notes=tuple(notes))


def read_video(path: Path) -> Recording:
    """A pickle of one video, with its empty frames, so that a manifest can cut scenes from it."""
    entry, *others = _annotations(path, read_pickle(path))
    if others:
        raise UserError(f"{path} holds {len(others) + 1} clips. Import it with the format pyskl.")
    return _recording(path, entry.get("keypoint"), entry.get("keypoint_score"))


def _annotations(path: Path, content: Any) -> list[dict[Any, Any]]:
    annotations = content
    if isinstance(content, dict):
        annotations = [content] if "keypoint" in content else content.get("annotations")
    if not (
        isinstance(annotations, list)
        and annotations
        and all(isinstance(entry, dict) for entry in annotations)
    ):
        raise UserError(f"{path} has no `annotations` or `keypoint`, so it is not a pyskl pickle.")
    return annotations


def _protocols(split: Any, file: IO[bytes]) -> dict[str, dict[str, str]]:
    """From lists such as `xsub_train` or `test1` to each protocol's side for each clip."""
    lists: dict[str, dict[str, list[Any]]] = {}
    for key, names in split.items() if isinstance(split, dict) else ():
        side = next((side for side in _SIDES if side in str(key)), None)
        if side and isinstance(listed := plain(names, file), list | tuple):
            name = key.replace(side, "").strip("_-")
            protocol = f"split{name}" if name.isdigit() or not name else name
            lists.setdefault(protocol, {})[side] = list(listed)
    for sides in lists.values():
        # What these toolkits call `val` is the test set, unless they have one beside it.
        if "test" not in sides and "val" in sides:
            sides["test"] = sides.pop("val")
    return {
        protocol: {_text(name, file): side for side in _SIDES for name in sides.get(side, ())}
        for protocol, sides in lists.items()
    }


def _describe(
    number: int | str, entry: dict[Any, Any], protocols: dict[str, dict[str, str]], file: IO[bytes]
) -> Clip:
    name = _text(entry.get("frame_dir", entry.get("filename", number)), file)
    splits = {protocol: sides[name] for protocol, sides in protocols.items() if name in sides}
    return Clip(name, label=label_text(plain(entry.get("label"), file)), splits=splits)


def _text(name: Any, file: IO[bytes]) -> str:
    if not isinstance(text := plain(name, file), str | int):
        raise UserError("A clip's name in the pickle is not text. Check `frame_dir` and `split`.")
    return str(text)


def _layout(request: Request, arrays: list[_Arrays]) -> tuple[Layout, list[str]]:
    samples = []
    step = len(arrays) // SAMPLES + 1
    for entry in chain.from_iterable(arrays[start::step] for start in range(step)):
        with suppress(*UNREADABLE):
            samples.append(_recording(*entry))
        if len(samples) == SAMPLES:
            break
    if samples:
        return source_layout(samples, request)
    raise UserError(
        f"No annotation in {request.path} has a `keypoint` array (people, frames, joints, axes). "
        "A pickle that only points to other files, as for Kinetics, cannot be imported."
    )


def _loaded(clips: list[Clip], arrays: list[_Arrays], layout: Layout) -> Iterator[Clip | Skipped]:
    def load(entry: _Arrays) -> np.ndarray:
        return occupied_frames(_recording(*entry).fitted(layout))

    for clip, entry in zip(clips, arrays, strict=True):
        yield clip.loaded(partial(load, entry), layout)


def _recording(path: Path, points: Any, scores: Any) -> Recording:
    if not isinstance(points, StoredArray) or len(points.shape) != 4:
        raise UserError("It has no `keypoint` array of (people, frames, joints, axes).")
    with path.open("rb") as file:
        parts = [points.load(file)]
        parts += [scores.load(file)[..., None]] if isinstance(scores, StoredArray) else []
    bodies = np.concatenate(parts, axis=-1, dtype=np.float32)
    joints, axes = points.shape[2], {2: "xy", 3: "xyz"}.get(points.shape[3], "")
    axes += "c" * (len(parts) > 1)
    recording = Recording(bodies.swapaxes(0, 1), axes=AXES.get(axes), guessed=True)
    if axes != "xyz":
        return replace(recording, skeleton=COCO17 if joints == len(COCO17.joints) else None)
    # Three values a joint may be x, y and a score, so the layout decides what they are.
    return replace(recording, skeleton=NTU25 if joints == len(NTU25.joints) else None, axes=None)
