"""One reader for each format. Import and prediction go through the same ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from search_spaces.user_input import check_count
from treesearch.data import limits, tables
from treesearch.data.cleaning.raw_clips import LayoutMismatch
from treesearch.data.clips import Clip, Skipped, Source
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
from treesearch.data.readers.request import Request
from treesearch.errors import UserError

__all__ = ["FORMATS", "Clip", "Skipped", "open_source", "read_for_prediction"]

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
}
_MISMATCHES_TO_REFUSE = 20


def read_for_prediction(
    format: str, source: str | Path, layout: Layout, main_person: str = ""
) -> Iterator[Clip | Skipped]:
    """The clips of `source` exactly as import would store them. No labels are needed."""
    request = Request(Path(source), layout, labelled=False, main_person=main_person)
    return open_source(format, request).clips


def open_source(format: str, request: Request) -> Source:
    if format.lower() not in FORMATS:
        raise UserError(f"{format!r} is not a format. Choose from {', '.join(FORMATS)}.")
    path = request.path.expanduser()
    try:
        if not path.exists():
            raise UserError(f"{path} does not exist. Give the data's file or folder.")
        source = FORMATS[format.lower()](replace(request, path=path))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error}.") from error
    check_count(source.count, limits.CLIPS, f"clips in {path}", "Import a part of them.")
    return replace(source, clips=_checked(source.clips))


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
