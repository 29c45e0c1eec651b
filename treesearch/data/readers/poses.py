"""Pose files without a manifest, and so without labels: one clip, or a folder of clips."""

from itertools import groupby
from pathlib import Path

from treesearch.data.clips import Clip, Source
from treesearch.data.readers.frame_folders import is_frame_file
from treesearch.data.readers.request import Request
from treesearch.data.readers.scenes import Scene, read_scenes
from treesearch.errors import UserError

_PROBED_FILES = 3


def read(suffixes: tuple[str, ...], request: Request) -> Source:
    if request.labelled:
        raise UserError(
            "Pose files have no labels. List them in a table with the columns path and label, "
            "and import that with the format manifest."
        )
    paths: dict[Path, None] = {}
    for (folder, _), group in groupby(request.files(*suffixes), _folder_and_suffix):
        files = list(group)
        frames = request.path.is_dir() and any(map(is_frame_file, files[:_PROBED_FILES]))
        paths |= dict.fromkeys([folder] if frames else files)
    return read_scenes(request, [Scene(Clip(request.clip_id(path)), path) for path in paths], {})


def _folder_and_suffix(path: Path) -> tuple[Path, str]:
    return path.parent, path.suffix.lower()
