"""Which columns of a table hold which joint and axis."""

import re
from dataclasses import dataclass
from functools import lru_cache

from treesearch.data.joint_names import joint_key, words_in
from treesearch.data.layout import Layout
from treesearch.data.layouts import AXES, mismatch
from treesearch.data.skeletons import BUILT_IN, COCO17, MEDIAPIPE33, OPENPOSE18
from treesearch.errors import UserError

_CONFIDENCE = ("confidence", "visibility", "likelihood", "score", "conf", "vis", "prob", "c", "v")
_AXIS_OF = {"x": "x", "y": "y", "z": "z", **dict.fromkeys(_CONFIDENCE, "confidence")}
_THIRD = "third"
_SPARE_JOINTS = 2
"""Pairs of x and y columns that are no joints, such as a box's corners."""
_BY_COUNT = {len(layout.joints): layout for layout in (COCO17, OPENPOSE18, MEDIAPIPE33)}

Joints = dict[str, dict[str, int]]
"""For each joint's key, the column of each of its axes."""


@dataclass(frozen=True, slots=True)
class JointColumns:
    columns: list[int]
    """Joint by joint, then axis by axis."""
    axes: tuple[str, ...] | None
    """None for blocks of three, whose third column may be z or a confidence."""
    skeleton: Layout | None


def is_axis_row(cells: list[str]) -> bool:
    return sum(cell.lower() in _AXIS_OF for cell in cells) > 3


def joints_in(header: list[str], axis_row: list[str] | None = None) -> Joints:
    """Read `nose_x`, `X0` or `LeftWristZ`; or a name above x, y, z columns, as in merged cells."""
    if axis_row:
        name, header = "", [*header, *[""] * len(axis_row)]
        header = [
            f"{(name := cell or name)} {axis}"
            for cell, axis in zip(header, axis_row, strict=False)
        ]
    joints: Joints = {}
    for column, cell in enumerate(header):
        if not (named := _joint_and_axis(cell)):
            continue
        joint, axis = named
        # Where a tool writes both a visibility and a score, the first will do.
        if joints.setdefault(joint, {}).setdefault(axis, column) != column and axis in "xyz":
            raise UserError(f"Two columns hold {cell!r}. Keep one, or use a person column.")
    joints = {key: axes for key, axes in joints.items() if {"x", "y"} <= set(axes)}
    return joints or _blocks(header)


def match_layout(joints: Joints, layout: Layout | None) -> JointColumns:
    """Put the columns in the order of `layout`, or of the built-in layout that they fit."""
    by_size = sorted(BUILT_IN.values(), key=lambda known: -len(known.joints))
    own = next((known for known in by_size if not _lacking(joints, known)), None)
    numbers = sorted(filter(str.isdigit, joints), key=int)
    if layout and not _lacking(joints, layout):
        own, keys = layout, [joint_key(name) for name in layout.joints]
    elif numbers and len(joints) - len(numbers) <= _SPARE_JOINTS:
        own, keys = _BY_COUNT.get(len(numbers)), numbers
    elif own and not layout and len(joints) - len(own.joints) <= _SPARE_JOINTS:
        keys = [joint_key(name) for name in own.joints]
    elif layout:
        found = f"{own.name} " if own else ""
        lacking = ", ".join(_lacking(joints, layout)[:5])
        raise mismatch(f"{found}({len(joints)} named joints, without {lacking})", layout)
    else:
        raise UserError(
            f"The joints ({', '.join(list(joints)[:5])}, ...) fit no built-in layout. "
            "Describe them in a YAML file and give it with --layout."
        )
    if _THIRD in joints[keys[0]]:
        return JointColumns([column for key in keys for column in joints[key].values()], None, own)
    axes = tuple(axis for axis in AXES["xyzc"] if all(axis in joints[key] for key in keys))
    if "z" not in axes and any("z" in joints[key] for key in keys):
        flat = next(key for key in keys if "z" not in joints[key])
        raise UserError(f"The joint {flat!r} has no z column, and others have. Add it.")
    return JointColumns([joints[key][axis] for key in keys for axis in axes], axes, own)


def _lacking(joints: Joints, layout: Layout) -> list[str]:
    return [name for name in layout.joints if joint_key(name) not in joints]


def _blocks(header: list[str]) -> Joints:
    """Names that stand three columns apart, with nothing between them, each head three columns."""
    padded = [*header, "", ""]
    joints = {
        joint_key(cell): {"x": column, "y": column + 1, _THIRD: column + 2}
        for column, cell in enumerate(header)
        if cell and not any(padded[column + 1 : column + 3])
    }
    # Neither a title nor a note in the last column.
    return joints if len(joints) > 3 else {}


@lru_cache(maxsize=4096)
def _joint_and_axis(cell: str) -> tuple[str, str] | None:
    words = words_in(re.sub(r"\s*[(\[].*[)\]]$", "", cell))
    if len(words) > 1 and words[-1] in _AXIS_OF:
        return joint_key(" ".join(words[:-1])), _AXIS_OF[words[-1]]
    if len(words) > 1 and words[0] in _AXIS_OF:
        return joint_key(" ".join(words[1:])), _AXIS_OF[words[0]]
    # With no separator and in one case, as in `nosex`.
    if words and len(words[-1]) > 1 and words[-1][-1] in "xyz":
        return joint_key(" ".join(words)[:-1]), words[-1][-1]
    return None
