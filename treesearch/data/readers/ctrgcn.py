"""CTR-GCN's .npz files of NTU RGB+D, which have no clip names or performers."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zipfile import ZipFile

from treesearch.data import actions
from treesearch.data.clips import DAMAGED_ZIP, Clip, Skipped, Source
from treesearch.data.layout import Layout
from treesearch.data.readers import ntu_names
from treesearch.data.readers.packed import array_header, array_rows, occupied_frames
from treesearch.data.readers.request import Request
from treesearch.data.skeletons import NTU25
from treesearch.errors import UserError

_VALUES_PER_BODY = len(NTU25.joints) * 3
_PROTOCOLS = {"cs": "xsub", "csub": "xsub", "cv": "xview", "cset": "xset"}
_NOTE = "The npz names no performers, so validation clips show the same people as training clips."


def read(request: Request) -> Source:
    layout = request.fixed_layout(NTU25)
    path = request.one_file(".npz")
    words = re.split(r"[\W_]+", path.stem.lower())
    protocol = next((_PROTOCOLS[word] for word in words if word in _PROTOCOLS), "split")
    try:
        with ZipFile(path) as archive:
            parts = {
                side: _describe(archive, side, protocol, request.labelled)
                for side in ("train", "test")
                if f"x_{side}.npy" in archive.namelist()
            }
    except DAMAGED_ZIP as error:
        raise _damaged(path) from error
    if not parts:
        raise UserError(f"{path} has neither x_train nor x_test, so it is not a CTR-GCN file.")
    note = f"{ntu_names.PROTOCOLS.get(protocol, '')} {_NOTE}".strip()
    return Source(
        layout=layout,
        count=sum(map(len, parts.values())),
        clips=_loaded(path, parts, layout),
        class_order=actions.NTU,
        protocols=dict.fromkeys([protocol, f"mutual11-{protocol}", f"mutual26-{protocol}"], note),
    )


def _describe(archive: ZipFile, side: str, protocol: str, labelled: bool) -> list[Clip]:
    name = f"{archive.filename}: x_{side}"
    with archive.open(f"x_{side}.npy") as file:
        shape, _ = array_header(file, name)
    if len(shape) != 3 or shape[2] not in (_VALUES_PER_BODY, 2 * _VALUES_PER_BODY):
        raise UserError(f"{name} has the shape {shape}. For {NTU25} it is (clips, frames, 150).")
    ids = [f"{side}/{number}" for number in range(shape[0])]
    if not labelled:
        return [Clip(clip) for clip in ids]
    numbers, class_count = _labels(archive, side, shape[0])
    # Only the width of the one-hot labels says that these are NTU's actions.
    names = actions.NTU if class_count in (60, 120) else ()
    labels = {n: names[n] if names else str(n) for n in set(numbers) if n >= 0}
    splits = {n: {protocol: side} for n in labels}
    for number in labels if names else ():
        if number + 1 in ntu_names.MUTUAL:
            splits[number][f"mutual26-{protocol}"] = side
            if number < 60:
                splits[number][f"mutual11-{protocol}"] = side
    return [
        Clip(clip, label=labels.get(number, ""), splits=splits.get(number, {}))
        for clip, number in zip(ids, numbers, strict=True)
    ]


def _labels(archive: ZipFile, side: str, count: int) -> tuple[list[int], int]:
    """Each clip's class number, or -1, and how many classes the one-hot rows have room for."""
    name = f"{archive.filename}: y_{side}"
    if f"y_{side}.npy" not in archive.namelist():
        raise UserError(f"{name} is missing. It holds the labels.")
    numbers, width = [], 0
    with archive.open(f"y_{side}.npy") as file:
        for row in array_rows(file, name):
            width = row.size
            numbers.append(
                int(row.item()) if width == 1 else int(row.argmax()) if row.any() else -1
            )
    if len(numbers) != count:
        raise UserError(f"{name} has {len(numbers)} labels for {count} clips. Make it again.")
    return numbers, width


def _loaded(path: Path, parts: dict[str, list[Clip]], layout: Layout) -> Iterator[Clip | Skipped]:
    try:
        with ZipFile(path) as archive:
            for side, clips in parts.items():
                with archive.open(f"x_{side}.npy") as file:
                    for clip, row in zip(clips, array_rows(file, str(path)), strict=True):
                        bodies = row.reshape(len(row), -1, len(NTU25.joints), 3)
                        yield clip.loaded(partial(occupied_frames, bodies), layout)
    except DAMAGED_ZIP as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is not a whole .npz file. Copy or make it again.")
