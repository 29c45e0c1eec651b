"""What readers produce: clips, the clips that they had to skip, and facts about the source."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.cleaning.raw_clips import LayoutMismatch, clean_clip
from treesearch.data.layout import Layout

BACKGROUND = "background"
"""The label of the time between actions."""
DAMAGED_ZIP = (BadZipFile, zlib.error, EOFError, NotImplementedError)
DAMAGED_ARRAY = (ValueError, EOFError, SyntaxError, TokenError, TypeError)
UNREADABLE = (ValueError, OSError, *DAMAGED_ZIP)
"""What a damaged file raises. `UserError` is a `ValueError`."""


@dataclass(frozen=True, slots=True)
class Skipped:
    clip: str
    reason: str
    wrong_layout: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """A clip. Text that is not known is ""."""

    id: str
    keypoints: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    label: str = ""
    subject: str = ""
    recording: str = ""
    """Shared by the scenes that were cut from one file."""
    splits: Mapping[str, str] = field(default_factory=dict)
    """`train`, `val` or `test` for each named protocol that uses the clip."""
    columns: Mapping[str, str] = field(default_factory=dict)

    def loaded(self, load: Callable[[], np.ndarray], layout: Layout) -> Clip | Skipped:
        """This clip with its keypoints read and cleaned, or the reason why that failed."""
        try:
            main = self.columns.get(MAIN_PERSON, "")
            return replace(self, keypoints=clean_clip(load(), layout, main))
        except UNREADABLE as error:
            return self.skipped(error)

    def skipped(self, error: Exception) -> Skipped:
        return Skipped(self.id, str(error), isinstance(error, LayoutMismatch))


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """An opened source, whose clips are read as they are asked for."""

    layout: Layout
    count: int
    clips: Iterator[Clip | Skipped]
    class_order: tuple[str, ...] = ()
    """The official order. Other labels follow in natural order."""
    protocols: Mapping[str, str] = field(default_factory=dict)
    """The named protocols, the standard one first, each with its caveat or ""."""
    performers: int | None = None
    """How many people took part, where a clip's subject is not one person."""
    notes: tuple[str, ...] = ()
    """What the reader decided, and the user should know."""
