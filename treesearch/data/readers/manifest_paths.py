"""Finding the pose file that a manifest's row names."""

import os
import unicodedata
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from treesearch.data.readers.pose_files import SUFFIXES
from treesearch.errors import UserError

_ANNOTATED = (
    ".mp4",
    ".avi",
    ".mov",
    ".mkv",
    ".mpg",
    ".mpeg",
    ".m4v",
    ".webm",
    ".wmv",
    ".mts",
    ".eaf",
)


class PoseFileFinder:
    """Finds files as the computer that wrote the manifest would have."""

    def __init__(self, manifest: Path | None) -> None:
        self._manifest = manifest
        self.folder = manifest.parent if manifest else Path()

    def find(self, cell: str) -> Path:
        written = PurePosixPath(cell.replace("\\", "/"))
        if written.suffix.lower() in _ANNOTATED:
            return self._of_video(written)
        path = self.folder / os.path.expanduser(written)  # noqa: PTH111 (leaves `~name` alone)
        if os.path.exists(path):  # noqa: PTH110 (false for a name that is too long)
            return path
        parts = written.parts
        # Of a path on another computer's drive, the longest ending that is beside the manifest.
        starts = range(1, len(parts)) if PureWindowsPath(written).drive else range(1)
        found = (_ignoring_case(self.folder, parts[start:]) for start in starts)
        return next(filter(None, found), path)

    def _of_video(self, video: PurePosixPath) -> Path:
        """Annotation tools name the video. Its poses have the same name, under the manifest."""
        found = self._by_stem.get(_folded(video.stem), [])
        found = [path for path in found if path.parent not in found]
        if len(found) > 1:
            found = [path for path in found if path.parent.name == video.parent.name] or found
        if len(found) > 1:
            raise UserError(
                f"both {found[0]} and {found[1]} may hold the poses of {video.name}. Name one in "
                "a path column."
            )
        return found[0] if found else self.folder / f"{video.stem}.npy"

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in sorted(self.folder.rglob("*")):
            if path != self._manifest and (path.suffix.lower() in SUFFIXES or path.is_dir()):
                found.setdefault(_folded(path.stem), []).append(path)
        return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _ignoring_case(folder: Path, parts: tuple[str, ...]) -> Path | None:
    for part in parts:
        if not os.path.exists(folder / part):  # noqa: PTH110
            names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
            matches = [name for name in names if _folded(name) == _folded(part)]
            if len(matches) != 1:
                return None
            part = matches[0]
        folder = folder / part
    return folder
