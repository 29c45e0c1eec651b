"""Poses in a CSV, xlsx or TRC table, or in a DataFrame."""

from array import array
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter

import numpy as np

from search_spaces.user_input import check_count
from treesearch.data import limits, tables
from treesearch.data.layout import Layout
from treesearch.data.readers.arrays import unflattened
from treesearch.data.readers.frame_names import frame_numbers, ranks
from treesearch.data.readers.joint_columns import JointOrder, joints_in, pick_columns
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.table_forms import roles_in, wide_rows
from treesearch.data.text import one_spelling
from treesearch.errors import UserError

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "none", "null", "-"})
_SUMMARIES = frozenset({"total", "sum", "mean", "average"})
_TITLE_ROWS = 30
_SAME_PLACE = 0.1
"""Two bodies that stay this close, in body sizes, are one place filmed twice."""


@dataclass(frozen=True, slots=True)
class _Poses:
    values: np.ndarray
    """(rows, people in a row, joints, axes)."""
    axes: tuple[str, ...] | None
    order: JointOrder
    frames: list[int]
    cells: dict[str, list[str]]
    """By the column's role."""

    def column(self, role: str) -> list[str]:
        return self.cells.get(role) or [""] * len(self.frames)

    def recording(self, rows: Sequence[int]) -> Recording:
        people, slots = self.column("person"), range(self.values.shape[1])
        recording = Recording.from_detections(
            [self.frames[row] for row in rows for _ in slots],
            self.values[rows].reshape(-1, *self.values.shape[2:]),
            [(people[row], slot) for row in rows for slot in slots],
            axes=self.axes,
        )
        return self.order.applied(recording)


def read_pose_table(path: tables.Table, layout: Layout | None) -> Recording:
    """A table that holds one recording."""
    try:
        poses = _read(path, layout)
    except tables.NoHeader:
        if (rows := _bare_rows(path)) is None:
            raise
        return unflattened(rows, layout)
    takes = _takes(poses, poses.column("take"))
    recording = poses.recording(takes[0])
    if len(takes) > 1 or (_is_by_person(poses) and _are_takes(poses, recording)):
        raise UserError(
            f"The frame numbers in {path} start again, or it names several takes. Give each "
            "recording a file of its own, or import the table itself with a label column. For "
            "people who are there together, list them frame by frame with a person column."
        )
    return recording


def table_scenes(
    path: tables.Table, layout: Layout | None, name: str
) -> tuple[list[dict[str, str]], dict[str, Recording]]:
    """A table that labels its own rows, as a manifest's rows and the recordings that they name."""
    poses = _read(path, layout)
    takes, people, labels = poses.column("take"), poses.column("person"), poses.column("label")
    alone = not any(takes) or len(set(zip(takes, people, strict=True))) == len(set(takes))
    subjects = poses.cells.get("subject") or (people if _is_by_person(poses) and alone else None)
    parts = _takes(poses, list(zip(takes, subjects or takes, strict=True)))
    uses = Counter(takes[rows[0]] for rows in parts)
    scenes, recordings = [], {}
    for number, rows in enumerate(parts, start=1):
        take = takes[rows[0]]
        key = f"{take or name}/{number}" if uses[take] > 1 else take or name
        recordings[key] = poses.recording(rows)
        in_time = sorted(rows, key=poses.frames.__getitem__)
        runs = [list(run) for _, run in groupby(in_time, labels.__getitem__)]
        if any(poses.frames[a[-1]] == poses.frames[b[0]] for a, b in pairwise(runs)):
            raise UserError(f"In {path}, one frame has two labels. Give each person a table.")
        for run in runs:
            first, last = poses.frames[run[0]], poses.frames[run[-1]]
            edges = {"start_frame": str(first), "end_frame": str(last + 1)} if runs[1:] else {}
            subject = {"subject": subjects[run[0]]} if subjects else {}
            own = {"path": key, "label": labels[run[0]], "split": poses.column("split")[run[0]]}
            scenes.append(own | edges | subject)
    return scenes, recordings


def _read(path: tables.Table, layout: Layout | None) -> _Poses:
    header, rows = wide_rows(path)
    if not (people := joints_in(header)):
        raise UserError(f"{path} has a header and no joints.")
    columns, axes, order = pick_columns(people, layout)
    roles = roles_in(header)
    pick, width = itemgetter(*columns), max(len(header), max(columns) + 1)
    cells_of: dict[str, list[str]] = {role: [] for role in roles}
    values, count = array("f"), 0
    commas: dict[bool, str] = {}
    for number, cells in rows:
        if cells[0].lower() in _SUMMARIES:
            continue
        try:
            if any(cells[width:]) and all(header[1:]):
                raise UserError("there are more cells than columns. Check its separators.")
            cells += [""] * (width - len(cells))
            values.extend(_numbers(pick(cells), commas))
        except UserError as error:
            raise UserError(f"{path}, row {number}: {error}") from error
        for role, column in roles.items():
            cells_of[role].append(cells[column])
        count += 1
        check_count(len(values), limits.VALUES, f"values in {path}", "Split the table.")
    _check_commas(path, commas)
    if not count:
        raise UserError(f"{path} has a header and no frames.")
    for role in cells_of.keys() & {"label", "subject", "take"}:
        cells_of[role] = one_spelling(cells_of[role])
    # A column that names each frame's image does not name takes.
    if 2 * len(set(cells_of.get("take", ()))) > count:
        del cells_of["take"]
    poses = np.frombuffer(values, np.float32).reshape(count, len(people), -1, len(axes or "xyz"))
    try:
        return _Poses(poses, axes, order, _frames(cells_of, count), cells_of)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _frames(cells: dict[str, list[str]], count: int) -> list[int]:
    if names := cells.get("frame"):
        if any(char.isalpha() for char in names[0]):
            return frame_numbers(names)
        return [tables.whole_number(name, "a frame") for name in names]
    if len(set(people := cells.get("person", []))) < 2:
        return list(range(count))
    if not (times := cells.get("time")):
        # People who follow each other in long runs are takes, which `_is_by_person` sees.
        if sum(a != b for a, b in pairwise(people)) > count / 4:
            raise UserError("there is a person column, so it needs a frame or time column too.")
        times = [""] * count
    moments: list[object] = list(times)
    with suppress(UserError):
        moments = [np.nan_to_num(_number(time)) for time in times]
    # A clock may be too coarse to tell one frame from the next.
    ticks: Counter[tuple[object, str]] = Counter()
    stamps = []
    for key in zip(moments, people, strict=True):
        ticks[key] += 1
        stamps.append((key[0], ticks[key]))
    return ranks(stamps)


def _takes(poses: _Poses, keys: Sequence[object]) -> list[list[int]]:
    """The rows of each recording. One ends where somebody's frame numbers start again."""
    takes: dict[tuple[object, int], list[int]] = {}
    restarts: Counter[object] = Counter()
    seen: dict[object, set[tuple[int, str]]] = {}
    latest: dict[tuple[object, str], int] = {}
    for row, (key, frame, person) in enumerate(
        zip(keys, poses.frames, poses.column("person"), strict=True)
    ):
        own = seen.setdefault(key, set())
        if (frame, person) in own and frame < latest[key, person]:
            restarts[key] += 1
            own.clear()
        own.add((frame, person))
        latest[key, person] = frame
        takes.setdefault((key, restarts[key]), []).append(row)
    return list(takes.values())


def _is_by_person(poses: _Poses) -> bool:
    """Whether the table lists all of one person's frames, and then the next person's."""
    people = poses.column("person")
    together = (a == b for a, b in pairwise(poses.frames))
    return len(set(people)) > 1 and not any(together)


def _are_takes(poses: _Poses, recording: Recording) -> bool:
    """Whether people who share frame numbers were not there together."""
    points = recording.bodies[:, :2, :, : 3 if "z" in (poses.axes or "z") else 2]
    if points.shape[1] < 2 or not np.isfinite(gaps := points[:, 0] - points[:, 1]).any():
        return False
    labelled = set(zip(poses.column("person"), poses.column("label"), strict=True))
    if (
        len({label for _, label in labelled}) == len(labelled)
        or len(set(poses.column("subject"))) > 2
    ):
        return True
    gaps = gaps[np.isfinite(gaps).all(axis=-1)]
    size = np.nanmax(np.fmax.reduce(points, axis=2) - np.fmin.reduce(points, axis=2))
    return bool(np.linalg.norm(np.median(gaps, axis=0)) < _SAME_PLACE * size)


def _bare_rows(path: tables.Table) -> np.ndarray | None:
    """The numbers of a table that has no header, but for columns of text such as a date."""
    for reading in tables.readings(path):
        rows = (cells[0].split() if len(cells) == 1 else cells for _, cells in reading)
        first = next(filter(_is_bare, islice(rows, _TITLE_ROWS)), None)
        if first is None:
            continue
        numeric = [column for column, cell in enumerate(first) if cell and _is_number(cell)]
        columns = range(numeric[0], numeric[-1] + 1)
        # pandas numbers the columns that have no names.
        numbered = [first[n] for n in columns] == [str(n) for n in range(len(columns))]
        # Its index has no name either, and joints that were not seen are blank.
        columns = range(0 if not any(first[: numeric[0]]) else numeric[0], columns.stop)
        commas: dict[bool, str] = {}
        values = array("d")
        for cells in chain([] if numbered else [first], rows):
            cells += [""] * (len(first) - len(cells))
            try:
                if any(cell and _is_number(cell) for cell in cells[columns.stop :]):
                    raise UserError("a later row has more numbers than the first.")
                values.extend(_numbers(itemgetter(*columns)(cells), commas))
            except UserError as error:
                raise UserError(f"{path} has no header, and {error}") from error
        _check_commas(path, commas)
        return np.frombuffer(values).reshape(-1, len(columns))
    return None


def _is_bare(cells: list[str]) -> bool:
    numbers = sum(bool(cell) and _is_number(cell) for cell in cells)
    return numbers >= 3 and numbers > 2 * sum(not _is_number(cell) for cell in cells)


def _check_commas(path: tables.Table, commas: dict[bool, str]) -> None:
    if list(commas) == [True]:
        raise UserError(
            f"In {path}, the comma of {commas[True]!r} may mark decimals or thousands. "
            "Use a decimal point and no separator for thousands."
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


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except UserError:
        return False
    return True


def _number(cell: str) -> float:
    if cell.lower() in _BLANKS:
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise UserError(f"{cell!r} is not a number. Leave a missing joint empty.") from None
