"""One reader for each format. Import and prediction go through the same ones."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from search_spaces.user_input import check_count
from treesearch.data import limits, tables
from treesearch.data.cleaning.raw_clips import LayoutMismatch
from treesearch.data.clips import Clip, Skipped, Source
from treesearch.data.conversion import check_convertible, converted
from treesearch.data.layout import Layout
from treesearch.data.readers import (
    ctrgcn,
    manifest,
    ntu,
    nw_ucla,
    pose_files,
    poses,
    pyskl,
    sbu,
    stgcn,
    utd_mhad,
)
from treesearch.data.readers.background import with_background
from treesearch.data.readers.request import Request, is_path
from treesearch.errors import UserError

__all__ = ["FORMATS", "Clip", "Skipped", "open_for_model", "open_source", "read_for_prediction"]

FORMATS: dict[str, Callable[[Request], Source]] = {
    "manifest": manifest.read,
    "ntu": ntu.read,
    "pyskl": pyskl.read,
    "ctrgcn": ctrgcn.read,
    "stgcn": stgcn.read,
    "sbu": sbu.read,
    "utd-mhad": utd_mhad.read,
    "nw-ucla": nw_ucla.read,
    "poses": partial(poses.read, pose_files.SUFFIXES),
    "npy": partial(poses.read, (".npy",)),
    "openpose": partial(poses.read, (".json",)),
    "alphapose": partial(poses.read, (".json",)),
    "mediapipe": partial(poses.read, tables.SUFFIXES),
    "mmpose": partial(poses.read, (".json",)),
    "yolo": partial(poses.read, (".txt",)),
}
_MISMATCHES_TO_REFUSE = 20


def read_for_prediction(
    format: str, source: Any, model_layout: Layout, main_person: str = "", **options: Any
) -> Iterator[Clip | Skipped]:
    """The clips of `source` exactly as import would store them. No labels are needed."""
    return open_for_model(format, source, model_layout, main_person=main_person, **options).clips


def open_for_model(
    format: str,
    source: Any,
    model_layout: Layout,
    layout: str | Path | Layout | None = None,
    *,
    labelled: bool = False,
    labels: Iterable[Any] | None = None,
    **options: Any,
) -> Source:
    """`layout` is the source's own. Its clips' joints and axes are mapped by name to the model's.

    `options` are fields of `Request`.
    """
    request = Request.of(
        source, layout or model_layout, labelled=labelled, for_model=not layout, **options
    )
    opened = open_source(format, source, request, labels)
    if not layout:
        return opened
    check_convertible(opened.layout, model_layout)
    clips = (
        replace(clip, keypoints=converted(clip.keypoints, opened.layout, model_layout))
        if isinstance(clip, Clip)
        else clip
        for clip in opened.clips
    )
    return replace(opened, clips=clips)


def open_source(
    format: str,
    source: Any,
    request: Request,
    labels: Iterable[Any] | None = None,
    subjects: Iterable[Any] | None = None,
) -> Source:
    """`source` is a path in `format`, or clips in memory with their `labels` and `subjects`."""
    if not is_path(source):
        from treesearch.data.readers import memory  # pandas takes long to import.

        opened = memory.read(source, request, labels, subjects)
    elif labels is not None or subjects is not None:
        raise UserError("labels and subjects go with arrays. For files, list them in a manifest.")
    else:
        opened = _open_files(format, request)
    if request.background:
        opened = with_background(opened, request)
    check_count(opened.count, limits.CLIPS, "clips", "Import a part of them.")
    return replace(opened, clips=_checked(opened.clips))


def _open_files(format: str, request: Request) -> Source:
    if format.lower() not in FORMATS:
        raise UserError(f"{format!r} is not a format. Choose from {', '.join(FORMATS)}.")
    path = request.path.expanduser()
    try:
        if not path.exists():
            raise UserError(f"{path} does not exist. Give the data's file or folder.")
        return FORMATS[format.lower()](replace(request, path=path))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error}.") from error


def _checked(clips: Iterator[Clip | Skipped]) -> Iterator[Clip | Skipped]:
    """Skip a repeated id or a stray clip of another layout; refuse a source that has no other."""
    ids: set[str] = set()
    mismatched: list[Skipped] = []
    for clip in clips:
        if isinstance(clip, Clip):
            yield Skipped(clip.id, "Another clip has the same id.") if clip.id in ids else clip
            ids.add(clip.id)
            continue
        if clip.wrong_layout and not ids:
            mismatched.append(clip)
            if len(mismatched) == _MISMATCHES_TO_REFUSE:
                break
        yield clip
    if mismatched and not ids:
        raise LayoutMismatch(f"{mismatched[0].clip}: {mismatched[0].reason}")
