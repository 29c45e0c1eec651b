"""The annotation pickles of pyskl and MMAction2, in 2D or 3D."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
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
from treesearch.data.readers.toolkits import toolkit_source, with_ntu_facts
from treesearch.data.skeletons import COCO17, NTU25
from treesearch.errors import UserError

_SIDES = ("train", "val", "test")


def read(request: Request) -> Source:
    path = request.one_file(".pkl", ".pickle")
    content = read_pickle(path)
    annotations = content.get("annotations") if isinstance(content, dict) else content
    if not (
        isinstance(annotations, list)
        and annotations
        and all(isinstance(entry, dict) for entry in annotations)
    ):
        raise UserError(f"{path} has no list of `annotations`, so it is not a pyskl pickle.")
    with path.open("rb") as file:
        protocols = _protocols(content.get("split") if isinstance(content, dict) else None, file)
        clips = [_describe(n, entry, protocols, file) for n, entry in enumerate(annotations)]
        layout = _layout(request, annotations, file)
    clips = with_ntu_facts(clips)
    arrays = [(entry.get("keypoint"), entry.get("keypoint_score")) for entry in annotations]
    return toolkit_source(layout, clips, _loaded(path, clips, arrays, layout), list(protocols))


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
    number: int, entry: dict[Any, Any], protocols: dict[str, dict[str, str]], file: IO[bytes]
) -> Clip:
    name = _text(entry.get("frame_dir", entry.get("filename", number)), file)
    splits = {protocol: sides[name] for protocol, sides in protocols.items() if name in sides}
    return Clip(name, label=label_text(plain(entry.get("label"), file)), splits=splits)


def _text(name: Any, file: IO[bytes]) -> str:
    if not isinstance(text := plain(name, file), str | int):
        raise UserError("A clip's name in the pickle is not text. Check `frame_dir` and `split`.")
    return str(text)


def _layout(request: Request, annotations: list[dict[Any, Any]], file: IO[bytes]) -> Layout:
    for entry in annotations:
        try:
            recording = _recording(entry.get("keypoint"), entry.get("keypoint_score"), file)
        except UNREADABLE:
            continue
        return recording.layout_for(request)
    raise UserError(
        f"No annotation in {request.path} has a `keypoint` array (people, frames, joints, axes). "
        "A pickle that only points to other files, as for Kinetics, cannot be imported."
    )


def _loaded(
    path: Path, clips: list[Clip], arrays: list[tuple[Any, Any]], layout: Layout
) -> Iterator[Clip | Skipped]:
    with path.open("rb") as file:

        def load(points: Any, scores: Any) -> np.ndarray:
            return _recording(points, scores, file).fitted(layout)

        for clip, pair in zip(clips, arrays, strict=True):
            yield clip.loaded(partial(load, *pair), layout)


def _recording(points: Any, scores: Any, file: IO[bytes]) -> Recording:
    if not isinstance(points, StoredArray) or len(points.shape) != 4:
        raise UserError("It has no `keypoint` array of (people, frames, joints, axes).")
    bodies = points.load(file).astype(np.float32)
    joints, axes = points.shape[2], {2: "xy", 3: "xyz"}.get(points.shape[3], "")
    if isinstance(scores, StoredArray):
        bodies = np.concatenate([bodies, scores.load(file)[..., None]], axis=-1, dtype=np.float32)
        axes += "c"
    recording = Recording(occupied_frames(bodies.swapaxes(0, 1)), axes=AXES.get(axes))
    if axes != "xyz":
        return replace(recording, skeleton=COCO17 if joints == len(COCO17.joints) else None)
    # Three values a joint may be x, y and a score, so the layout decides what they are.
    return replace(recording, skeleton=NTU25 if joints == len(NTU25.joints) else None, axes=None)
