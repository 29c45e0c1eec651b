"""NTU RGB+D 60 and 120 (Shahroudy, Liu et al.): .skeleton files, in folders or in zips."""

import os
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import numpy as np

from search_spaces.user_input import check_count, check_file, read_text
from treesearch.data import actions, limits
from treesearch.data.clips import DAMAGED_ZIP, Clip, Skipped, Source
from treesearch.data.readers import ntu_names
from treesearch.data.readers.files import load_each
from treesearch.data.readers.packed import occupied_frames
from treesearch.data.readers.request import Request, is_litter
from treesearch.data.readers.skeleton_text import parse_skeleton
from treesearch.data.skeletons import NTU25
from treesearch.errors import UserError

Place = tuple[str, str]
"""A file, and the member within it if it is a zip."""


def read(request: Request) -> Source:
    layout = request.fixed_layout(NTU25)
    jobs: dict[str, tuple[Clip, Place]] = {}
    # Unpacked files come first, and stand in for the same clips in a zip beside them.
    for path in sorted(request.files(".skeleton", ".zip"), key=_is_zip):
        if _is_zip(path):
            named = [(PurePosixPath(name).stem, name) for name in _members(path)]
        else:
            named = [(request.clip_id(path), "")]
        for name, member in named:
            clip = ntu_names.describe(name.rpartition("/")[2]) or Clip(name)
            jobs.setdefault(clip.id, (clip, (str(path), member)))
    if not jobs:
        raise UserError(f"There is no .skeleton file in {request.path}. Give the skeleton zips.")
    count = len(jobs)
    broken = [
        Skipped(name, "The dataset's authors list it as missing skeletons.")
        for name in _listed_as_broken(request.path)
        if jobs.pop(name, None)
    ]
    return Source(
        layout=layout,
        count=count,
        clips=chain(broken, load_each(_parse, layout, [jobs[name] for name in sorted(jobs)])),
        class_order=actions.NTU,
        protocols=ntu_names.PROTOCOLS,
    )


def _listed_as_broken(source: Path) -> list[str]:
    """The names in the authors' lists, where the user has put those beside the data."""
    folder = source if source.is_dir() else source.parent
    lists = sorted(folder.glob("*missing_skeletons.txt"))
    return [word for path in lists for word in read_text(path, limits.TEXT_BYTES).split()]


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _members(path: Path) -> list[str]:
    try:
        with ZipFile(path) as archive:
            names = archive.namelist()
    except DAMAGED_ZIP as error:
        raise UserError(f"{path} is not a whole zip file. Fetch it again.") from error
    return [
        name
        for name in names
        if name.lower().endswith(".skeleton") and not is_litter(name.rpartition("/")[2])
    ]


def _parse(place: Place) -> np.ndarray:
    path, member = Path(place[0]), place[1]
    if member:
        archive = _archive(path, path.stat().st_mtime_ns, os.getpid())
        size = archive.getinfo(member).file_size
        check_count(size, limits.TEXT_BYTES, f"bytes in {member}", "Cut it shorter.")
        try:
            text = archive.read(member)
        except RuntimeError as error:
            raise UserError(f"{path} cannot be unpacked ({error}). Unpack it first.") from error
    else:
        check_file(path, limits.TEXT_BYTES)
        text = path.read_bytes()
    return occupied_frames(parse_skeleton(text).bodies)


@lru_cache(maxsize=4)
def _archive(path: Path, modified: int, process: int) -> ZipFile:
    """A zip's directory takes long to read. Each process needs its own place in the file."""
    return ZipFile(path)
