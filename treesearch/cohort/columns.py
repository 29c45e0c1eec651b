"""The manifest's columns that a study knows by name, and how their cells are read."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.search.taxonomy import NO_ANSWER

SCENE = "scene"
RESERVED = (SCENE, MAIN_PERSON, "fps", "start", "end", "start_frame", "end_frame")

_UNKNOWN = (*NO_ANSWER, "?", "nan", "none", "unknown")
_NUMBER = re.compile(r"[+-]?(\d{1,15}([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,2})?")
_CONFOUNDS = {
    "age": "age",
    "sex": "sex|gender",
    "site": "site|cent(re|er)|clinic|hospital|lab",
    "size": "height|weight|bmi",
}
# Words that leave a column's meaning as it is. `mental age` and `age at diagnosis` have others,
# and may tell of the outcome itself.
_QUALIFIERS = re.compile(
    r"participant|subject|child|patient|s|chronological|biological|body|study|recording|testing|"
    r"test|visit|assessment|session|interview|birth|assigned|at|in|of|id|name|code|"
    r"y|yrs?|years?|m|mos?|mths?|months?|weeks?|days?|cm|mm|inches|kg|lbs?|f"
)


def confound_kind(column: str) -> str | None:
    """`age`, `sex`, `site` or `size`, if the column's name says plainly that it is one."""
    words = re.findall(r"[^\W\d_]+", column.casefold())
    rest = "".join(word for word in words if not _QUALIFIERS.fullmatch(word))
    qualified = f"({_QUALIFIERS.pattern})?"
    return next(
        (k for k, names in _CONFOUNDS.items() if re.fullmatch(f"({names}){qualified}", rest)), None
    )


def is_known(cell: str) -> bool:
    return cell.casefold() not in _UNKNOWN


def not_numbers(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if is_known(cell) and not _NUMBER.fullmatch(cell.casefold())]


def numbers(cells: Iterable[str]) -> np.ndarray:
    """NaN where a cell says that the value is not known."""
    return np.array([float(c.replace(",", ".")) if is_known(c) else np.nan for c in cells])


def in_one_case(cells: Sequence[str]) -> list[str]:
    """Cells that differ only in letter case, spelled as the first of them."""
    spelling: dict[str, str] = {}
    return [spelling.setdefault(cell.strip().casefold(), cell.strip()) for cell in cells]


def participant_means(participant_of: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of each participant's rows of `values`, over those that are not NaN."""
    sums, counts = np.zeros((2, participant_of.max() + 1, *values.shape[1:]))
    np.add.at(sums, participant_of, np.nan_to_num(values))
    np.add.at(counts, participant_of, ~np.isnan(values))
    return sums / np.where(counts, counts, np.nan)
