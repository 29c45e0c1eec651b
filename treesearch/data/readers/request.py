"""What a reader is asked to read."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from treesearch.data.layout import Layout
from treesearch.data.layouts import built_in, load_layout, mismatch, names_up
from treesearch.data.text import natural_order
from treesearch.errors import UserError


@dataclass(frozen=True, slots=True)
class Request:
    path: Path
    layout: Layout | None = None
    labelled: bool = True
    axes_from_data: bool = False
    """Set for a built-in layout named without axes: `mediapipe33` may be 2D or 3D."""
    up_from_data: bool = False
    """Set unless the user has said which way is up."""
    for_model: bool = False
    """Set if `layout` is a model's, which nothing in the data may change."""
    main_person: str = ""
    """Who goes first in a pose file, where no manifest says."""
    fps: float | None = None
    size: str | None = None
    """The videos' frame rate, and their size as in `1920x1080`, where no manifest says."""
    background: bool = False
    """Whether the time between a manifest's scenes is a class too."""

    @classmethod
    def of(cls, source: Any, layout: str | Path | Layout | None, **options: Any) -> Request:
        """From what a user gave. Paths in a source that is in memory start from here."""
        return cls(
            Path(source if is_path(source) else ""),
            load_layout(layout) if isinstance(layout, str | Path) else layout,
            axes_from_data=isinstance(layout, str) and built_in(layout) is not None,
            up_from_data=layout is None
            or (
                isinstance(layout, str)
                and bool(built_in(layout.split(":")[0]))
                and not names_up(layout)
            ),
            **options,
        )

    def fixed_layout(self, own: Layout) -> Layout:
        """The layout for a format that always holds `own`. Only its bones may be changed."""
        if self.layout and (self.layout.joints, self.layout.axes) != (own.joints, own.axes):
            raise mismatch(own, self.layout)
        return self.layout or own

    def files(self, *endings: str) -> list[Path]:
        """The file that was named, or the files with these endings anywhere under the folder."""
        if self.path.is_file():
            return [self.path]
        found = [path for path in _walk(self.path, set()) if path.name.lower().endswith(endings)]
        if not found:
            raise UserError(
                f"There is no {' or '.join(endings)} file under {self.path}. "
                "Check the folder and the format."
            )
        return sorted(found, key=lambda path: natural_order(path.as_posix()))

    def one_file(self, *endings: str) -> Path:
        """The file that was named, or the only one with these endings under the folder."""
        first, *others = self.files(*endings)
        if others:
            raise UserError(f"{self.path} holds both {first.name} and {others[0].name}. Give one.")
        return first

    def clip_id(self, path: Path) -> str:
        """A clip's path under the source, without the extension."""
        under = Path(path.absolute().name) if path == self.path else path.relative_to(self.path)
        return (under if path.is_dir() else under.with_suffix("")).as_posix()


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def is_litter(name: str) -> bool:
    """Whether a file is one that macOS, Office or an editor left behind."""
    return name.startswith((".", "~$", "__MACOSX"))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Every file, also behind links to folders, which is how large datasets are often kept."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    for path in sorted(folder.iterdir()):
        if not is_litter(path.name):
            yield from _walk(path, visited) if path.is_dir() else [path]
