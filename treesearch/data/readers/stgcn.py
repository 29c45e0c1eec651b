"""ST-GCN's pairs of `NAME_data.npy` and `NAME_label.pkl`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from treesearch.data.clips import Clip, Skipped, Source
from treesearch.data.conversion import turned
from treesearch.data.layout import Layout
from treesearch.data.readers import ntu_names
from treesearch.data.readers.packed import array_header, array_rows, label_text, occupied_frames
from treesearch.data.readers.pickles import plain, read_pickle
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import Request
from treesearch.data.readers.source_layout import SAMPLES, source_layout
from treesearch.data.readers.toolkits import toolkit_source, with_ntu_facts
from treesearch.data.skeletons import NTU25, OPENPOSE18
from treesearch.errors import UserError

_DATA = re.compile(r"(.*)data(?:_joint)?\.npy", re.IGNORECASE)
_OWN_PROTOCOL = "split"
_PADDED_FRAMES = 300
_SKELETONS = {len(layout.joints): layout for layout in (NTU25, OPENPOSE18)}


@dataclass(frozen=True, slots=True)
class _Part:
    path: Path
    clips: list[Clip]
    lengths: list[int | None]


def read(request: Request) -> Source:
    paths = _data_files(request)
    parts = [_part(path, side, request.labelled) for path, side in _sides(paths).items()]
    with paths[0].open("rb") as file:
        samples = [_recording(row) for row in islice(array_rows(file, str(paths[0])), SAMPLES)]
    layout, notes = source_layout(samples, request)
    clips = with_ntu_facts([clip for part in parts for clip in part.clips])
    loaded = _loaded(parts, iter(clips), layout)
    return replace(
        toolkit_source(layout, clips, loaded, [_protocol_name(clips)]), notes=tuple(notes)
    )


def _data_files(request: Request) -> list[Path]:
    if request.path.is_file():
        if request.path.suffix.lower() != ".npy":
            raise UserError(f"{request.path} is no .npy file. Give the data file or its folder.")
        return [request.path]
    paths = request.files("data.npy", "data_joint.npy")
    if len(folders := sorted({str(path.parent) for path in paths})) > 1:
        raise UserError(f"There are data files in {' and '.join(folders)}. Give one folder.")
    return sorted(paths, key=lambda path: "train" not in path.name.lower())


def _sides(paths: list[Path]) -> dict[Path, str]:
    """Each file's side. `val` is the test set, unless there is a test file too."""
    words = {path: re.search("train|val|test|$", path.name.lower()) for path in paths}
    sides = {path: word[0] if word else "" for path, word in words.items()}
    if "test" in sides.values():
        return sides
    return {path: side.replace("val", "test") for path, side in sides.items()}


def _part(path: Path, side: str, labelled: bool) -> _Part:
    with path.open("rb") as file:
        shape, _ = array_header(file, str(path))
    if len(shape) != 5 or not shape[0]:
        raise UserError(
            f"{path} has the shape {shape}. ST-GCN's is (clips, axes, frames, joints, people)."
        )
    match = _DATA.fullmatch(path.name)
    label_path = path.with_name(f"{match[1] if match else path.stem + '_'}label.pkl")
    if labelled and not label_path.is_file():
        raise UserError(f"{label_path} is missing. It holds the labels for {path.name}.")
    unknown: list[Any] = [None] * shape[0]
    columns = _label_columns(label_path, shape[0]) if label_path.is_file() else [unknown]
    if len(columns) == 1:
        columns.insert(0, [f"{path.stem}/{number}" for number in range(shape[0])])
    names, labels, lengths = [*columns, unknown][:3]
    splits = {_OWN_PROTOCOL: side} if side else {}
    clips = [
        Clip(re.sub(r"\.(skeleton|json)$", "", str(name)), label=label_text(label), splits=splits)
        for name, label in zip(names, labels, strict=True)
    ]
    return _Part(path, clips, [n if isinstance(n, int) else None for n in lengths])


def _label_columns(path: Path, count: int) -> list[list[Any]]:
    """Names, labels and perhaps lengths; or labels alone."""
    with path.open("rb") as file:
        content = plain(read_pickle(path), file)
        if isinstance(content, list | tuple):
            items = [plain(item, file) for item in content]
            nested = len(items) in (2, 3) and all(isinstance(item, list | tuple) for item in items)
            columns = [[plain(x, file) for x in item] for item in items] if nested else [items]
            scalar = all(isinstance(x, str | int | float) for column in columns for x in column)
            if scalar and all(len(column) == count for column in columns):
                return columns
    raise UserError(f"{path} must hold (names, labels) for the {count} clips of its data file.")


def _protocol_name(clips: list[Clip]) -> str:
    """The official protocol that the files follow, if any, else the files' own."""
    sides = [clip.splits for clip in clips]
    same = (
        name
        for name in ntu_names.PROTOCOLS
        if all(name in side and side[name] == side.get(_OWN_PROTOCOL) for side in sides)
    )
    return next(same, _OWN_PROTOCOL)


def _loaded(parts: list[_Part], clips: Iterator[Clip], layout: Layout) -> Iterator[Clip | Skipped]:
    def load(row: np.ndarray) -> np.ndarray:
        return _recording(row).fitted(layout)

    for part in parts:
        with part.path.open("rb") as file:
            rows = array_rows(file, str(part.path))
            for length, row in zip(part.lengths, rows, strict=True):
                yield next(clips).loaded(partial(load, row[:, :length]), layout)


def _recording(row: np.ndarray) -> Recording:
    bodies = occupied_frames(row.transpose(1, 3, 2, 0))
    aligned = _is_aligned(bodies)
    if aligned or len(bodies) == _PADDED_FRAMES:
        bodies = _unlooped(bodies)
    if aligned:
        bodies = turned(bodies, "z", "y")
    return Recording(bodies, skeleton=_SKELETONS.get(bodies.shape[2]), guessed=True)


def _is_aligned(bodies: np.ndarray) -> bool:
    """2s-AGCN centres a clip on joint 1, and turns the first frame's spine onto z."""
    if not len(bodies) or bodies.shape[2:] != (len(NTU25.joints), 3):
        return False
    base, middle = bodies[0, 0, :2]
    return bool(not middle.any() and np.abs(base[:2]).max() < -0.01 * base[2])


def _unlooped(bodies: np.ndarray) -> np.ndarray:
    """2s-AGCN pads a clip by playing it again. Keep the first playing."""
    main = bodies[:, 0]
    repeats = np.flatnonzero((main == main[0]).all(axis=(1, 2)))[1:].tolist()
    period = next((n for n in repeats if np.array_equal(main[n:], main[:-n])), 1)
    return bodies[:period] if period > 1 else bodies
