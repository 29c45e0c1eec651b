"""The forms in which people save poses as a table, each brought to one: a row for each pose."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from treesearch.data import tables
from treesearch.data.joint_names import words_in
from treesearch.data.readers.joint_columns import AXIS_OF, axis_of, is_axis_row, joints_in
from treesearch.data.readers.manifest_columns import squeezed
from treesearch.errors import UserError

_ID = "(number|num|no|nr|index|idx|id|name)?"
_JOINT = "(pose|body)?(landmark|lm|joint|keypoint|kp|point|marker|node|bodypart|part)s?"
_ROLES = {
    "frame": (f"frames?(count)?{_ID}|coords", "im(g|age)(id|name|file|path)?"),
    "time": ("(frame)?(time|timestamp|t)(s|sec|seconds|ms|msec|us|usec)?",),
    "person": (
        f"(person|body|track|tracking|individual|skeleton|instance){_ID}|pose(id|index|idx)",
        "hand(edness|index|id|label)?",
    ),
    "take": (f"(clip|take|trial|sequence|seq|sample|recording|video){_ID}", "file(name)?|path"),
    "label": (f"(label|class|action|activity|gesture|exercise|target){_ID}|pose(name|class)?",),
    "subject": (f"(subject|participant|performer|patient|child|user|actor|signer){_ID}",),
    "split": ("split",),
}
_JOINT_COLUMN = (f"{_JOINT}(name|type)", f"{_JOINT}{_ID}", "name|id|index|idx")
_PART_COLUMN = ("(landmark)?type|part",)

Wide = tuple[list[str], Iterator[tables.Row]]


def roles_in(header: list[str]) -> dict[str, int]:
    """The columns that tell a row's frame, time, person, take, label, subject and split."""
    found = {role: _column(header, patterns) for role, patterns in _ROLES.items()}
    return {role: column for role, column in found.items() if column is not None}


def is_pose_header(cells: list[str], fewest: int = 2) -> bool:
    people = joints_in(cells)
    return is_axis_row(cells) or _is_long(cells) or bool(people and len(people[0]) >= fewest)


def wide_rows(path: tables.Table) -> Wide:
    """A header whose cells each name a joint and an axis, and the rows below it."""
    above: list[list[str]] = [[], []]

    def is_header(cells: list[str]) -> bool:
        above.append(cells)
        return is_pose_header(cells)

    header, rows = tables.find_table(
        path,
        is_header,
        "joint columns such as nose_x and nose_y, or x_0 and y_0, or joint, x and y",
    )
    if _is_long(header):
        return _widened(path, header, rows)
    if is_axis_row(header):
        return _merged(above[-3], above[-2], header, rows)
    below = list(islice(rows, 1))
    if below and sum(map(bool, map(axis_of, below[0][1]))) > 3 and below[0][1] != header:
        return _merged([], header, below[0][1], rows)
    return header, (row for row in chain(below, rows) if row[1] != header)


def _merged(top: list[str], names: list[str], axes: list[str], rows: Iterator[tables.Row]) -> Wide:
    """A name stands above its axes, as in merged cells. DeepLabCut puts individuals on top."""
    individuals = top if len(top) >= len(axes) and top[0].lower() != "scorer" else []
    people = list(dict.fromkeys(filter(None, individuals[1:])))
    header, name = [], ""
    for person, cell, axis in zip_longest(individuals, names, axes, fillvalue=""):
        name = cell or name
        if not axis_of(axis):
            header.append(axis or cell)
            continue
        whose = f"person {people.index(person)} " if person in people[: len(axes) // 4] else ""
        header.append(f"{whose}{name} {axis_of(axis)}")
    return header, ((n, cells[: len(header)]) for n, cells in rows if cells not in (names, axes))


def _is_long(header: list[str]) -> bool:
    axes = Counter(_long_axes(header).values())
    return (
        axes["x"] >= 1
        and axes["y"] >= 1
        and _column(header, _JOINT_COLUMN) is not None
        and len(next(iter(joints_in(header)), ())) <= 3
    )


def _long_axes(header: list[str]) -> dict[int, str]:
    """The first column for each axis, such as `x`, `pos_x` or `x_norm`."""
    found: dict[str, int] = {}
    for column, cell in sorted(enumerate(header), key=lambda item: not axis_of(item[1])):
        words = words_in(cell)
        axis = next((AXIS_OF[word] for word in words if word in AXIS_OF), None)
        if axis and len(words) <= 3 and not {"bbox", "box", "orientation"} & set(words):
            found.setdefault(axis, column)
    return {column: axis for axis, column in found.items()}


def _widened(path: tables.Table, header: list[str], rows: Iterator[tables.Row]) -> Wide:
    """Gather the rows of a long table, which has one for each joint, into a row for each pose."""
    axes, roles = _long_axes(header), roles_in(header)
    joint, part = _column(header, _JOINT_COLUMN) or 0, _column(header, _PART_COLUMN)
    if "frame" in roles:
        roles.pop("time", None)
    keys = [column for column in roles.values() if column != joint]
    poses: dict[tuple[object, ...], tuple[int, dict[str, list[str]]]] = {}
    repeats: Counter[tuple[str, ...]] = Counter()
    joints: dict[str, None] = {}
    for number, cells in rows:
        if cells == header:
            continue
        if any(cells[len(header) :]):
            raise UserError(f"{path}, row {number}: there are more cells than columns.")
        cells += [""] * (len(header) - len(cells))
        name = re.sub(r"\.0+$", "", cells[joint])
        name = name if part in (None, joint) else f"{cells[part or 0]} {name}"
        key = tuple(cells[column] for column in keys)
        repeats[*key, name] += 1
        pose = poses.setdefault((*key, repeats[*key, name]), (number, {}))[1]
        if cells[joint]:
            pose[name], joints[name] = [cells[column] for column in axes], None
    wide = [header[column] for column in keys]
    wide += [f"{name} {axis}" for name in joints for axis in axes.values()]
    blank = [""] * len(axes)
    return wide, (
        (number, [*map(str, key[:-1]), *(cell for j in joints for cell in pose.get(j, blank))])
        for key, (number, pose) in poses.items()
    )


def _column(header: list[str], patterns: tuple[str, ...]) -> int | None:
    names = [squeezed(cell) for cell in header]
    found = (
        n for pattern in patterns for n, name in enumerate(names) if re.fullmatch(pattern, name)
    )
    return next(found, None)
