"""A CSV or xlsx table with a row for each frame, or for each person in each frame."""

import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from operator import itemgetter

import numpy as np

from search_spaces.user_input import check_count
from treesearch.data import limits, tables
from treesearch.data.layout import Layout
from treesearch.data.readers import joint_columns
from treesearch.data.readers.recording import Recording
from treesearch.errors import UserError

_FRAME = re.compile(r"frame[ _-]?(number|num|no|index|idx|id)?", re.IGNORECASE)
_PERSON = re.compile(r"(person|body|track|tracking)[ _-]?(number|index|idx|id)?", re.IGNORECASE)
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "none", "null", "-"})


def read_pose_table(path: tables.Table, layout: Layout | None) -> Recording:
    header, axis_row, rows = _headers(path)
    found = joint_columns.match_layout(joint_columns.joints_in(header, axis_row), layout)
    names = [*map(" ".join, zip_longest(header, axis_row or (), fillvalue=""))]
    frame_column, person_column = _column(names, _FRAME), _column(names, _PERSON)
    if person_column is not None and frame_column is None:
        raise UserError(f"{path} has a person column, so it needs a frame column too.")
    pick, width = itemgetter(*found.columns), max(len(header), max(found.columns) + 1)
    frames: list[int] = []
    people: list[str] = []
    values = array("f")
    commas: dict[bool, str] = {}
    for number, cells in rows:
        if cells in (header, axis_row):
            continue
        try:
            if not axis_row and any(cells[width:]) and all(header[1:]):
                raise UserError("there are more cells than columns. Check its separators.")
            cells += [""] * (width - len(cells))
            values.extend(_numbers(pick(cells), commas))
            frames.append(
                len(frames)
                if frame_column is None
                else tables.whole_number(cells[frame_column], "the frame")
            )
        except UserError as error:
            raise UserError(f"{path}, row {number}: {error}") from error
        people.append("" if person_column is None else cells[person_column])
        check_count(len(values), limits.VALUES, f"values in {path}", "Split the table.")
    if person_column is None and (np.diff(frames) < 0).any() and len(set(frames)) < len(frames):
        raise UserError(
            f"The frame numbers in {path} start again. Give each recording a file of its own, "
            "or tell people apart in a person column."
        )
    if list(commas) == [True]:
        raise UserError(
            f"In {path}, the comma of {commas[True]!r} may mark decimals or thousands. "
            "Use a decimal point and no separator for thousands."
        )
    if not frames:
        raise UserError(f"{path} has a header and no frames.")
    poses = np.frombuffer(values, np.float32).reshape(len(frames), -1, len(found.axes or "xyz"))
    return Recording.from_detections(frames, poses, people, found.skeleton, found.axes)


def _headers(path: tables.Table) -> tuple[list[str], list[str] | None, Iterator[tables.Row]]:
    """The row that names the joints, the row of axes under it if there is one, and the rest."""
    above: list[list[str]] = [[]]

    def is_header(cells: list[str]) -> bool:
        above.append(cells)
        return joint_columns.is_axis_row(cells) or len(joint_columns.joints_in(cells)) > 1

    header, rows = tables.find_table(
        path, is_header, "joint columns such as nose_x and nose_y, or x_0 and y_0"
    )
    if joint_columns.is_axis_row(header):
        return above[-2], header, rows
    below = list(islice(rows, 1))
    if below and joint_columns.is_axis_row(below[0][1]):
        return header, below[0][1], rows
    return header, None, chain(below, rows)


def _column(header: list[str], pattern: re.Pattern[str]) -> int | None:
    return next(
        (column for column, cell in enumerate(header) if pattern.fullmatch(cell.strip())), None
    )


def _numbers(cells: tuple[str, ...], commas: dict[bool, str]) -> list[float]:
    """Convert a row, and note in `commas` a cell whose comma may, or cannot, mark thousands."""
    try:
        return list(map(float, cells))
    except ValueError:
        if False not in commas:
            commas.update(
                {bool(tables.THOUSANDS.fullmatch(cell)): cell for cell in cells if "," in cell}
            )
        return [_number(cell) for cell in cells]


def _number(cell: str) -> float:
    if cell.lower() in _BLANKS:
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise UserError(f"{cell!r} is not a number. Leave a missing joint empty.") from None
