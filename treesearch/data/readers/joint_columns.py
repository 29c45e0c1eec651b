"""Which columns of a table hold which person, joint and axis, and which layout the joints are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from treesearch.data.joint_names import joint_key, places, words_in
from treesearch.data.layout import Layout
from treesearch.data.layouts import AXES, mismatch
from treesearch.data.readers.recording import Recording
from treesearch.data.skeletons import BUILT_IN, HAND21, MEDIAPIPE33, USUAL
from treesearch.errors import UserError

_CONFIDENCE = ("confidence", "visibility", "likelihood", "score", "conf", "vis", "prob", "c", "v")
AXIS_OF = {"x": "x", "y": "y", "z": "z", **dict.fromkeys(_CONFIDENCE, "confidence")}
_PERSON = ("person", "p", "body", "player", "individual")
_THIRD = "third"
_REPEATED = "'"
_SPARE_JOINTS = 2
"""Pairs of x and y columns that are no joints, such as a box's corners."""
_FEWEST_NAMED = 4
_SHARE_IN_PLACE = 0.9
_BODY_AND_FACE = (33 + 468, 33 + 478)
_HAND_POINT = re.compile(r"(?:(l|r)(?:eft|ight)?(?:hand|h)|hand(l|r))(\d+)")

Joints = dict[str, dict[str, int]]
"""For each joint's key, the column of each of its axes."""


@dataclass(frozen=True, slots=True)
class JointOrder:
    joints: list[int]
    """Places among the joints that were found. -1 is a joint that the file lacks."""
    skeleton: Layout | None = None
    guessed: bool = False
    names: tuple[str, ...] = ()

    def applied(self, recording: Recording) -> Recording:
        bodies = recording.bodies[:, :, self.joints]
        bodies[:, :, np.less(self.joints, 0)] = np.nan
        return replace(
            recording,
            bodies=bodies,
            skeleton=self.skeleton,
            guessed=self.guessed,
            names=self.names,
        )


def axis_of(cell: str) -> str | None:
    """The axis that a cell such as `x`, `X (mm)` or TRC's `X12` names."""
    return AXIS_OF.get(re.sub(r"\d+$|\s*[(\[].*[)\]]$", "", cell.lower()))


def is_axis_row(cells: list[str]) -> bool:
    return sum(cell.lower() in AXIS_OF for cell in cells) > 3


def joints_in(header: list[str]) -> list[Joints]:
    """Each person's joints, from names such as `nose_x`, `X0`, `LeftWristZ` or `p2_nose_x`."""
    people: dict[str, Joints] = {}
    for column, cell in enumerate(header):
        if not (named := _joint_and_axis(cell)):
            continue
        person, joint, axis = named
        joints = people.setdefault(person, {})
        while joint + _REPEATED in joints and axis in joints[joint]:
            joint += _REPEATED
        if axis in joints.get(joint, ()) and axis != "confidence":
            joint += _REPEATED
        # Where a tool writes both a visibility and a score, the first will do.
        joints.setdefault(joint, {}).setdefault(axis, column)
    found = [
        {key: axes for key, axes in joints.items() if {"x", "y"} <= set(axes)}
        for joints in people.values()
    ]
    most = max(found, key=len, default={})
    if not most:
        return [blocks] if (blocks := _blocks(header)) else []
    return [joints for joints in found if joints.keys() == most.keys()]


def pick_columns(
    people: list[Joints], layout: Layout | None
) -> tuple[list[int], tuple[str, ...] | None, JointOrder]:
    """Columns by person, joint and axis; the axes; and what is left to do to the joints.

    The axes are None for blocks of three, whose third column may be z or a confidence.
    """
    keys = list(people[0])
    order = order_joints(keys, layout)
    used = sorted(set(order.joints) - {-1})
    order = replace(order, joints=[used.index(j) if j >= 0 else j for j in order.joints])
    joints = [person[keys[place]] for person in people for place in used]
    if _THIRD in joints[0]:
        return [column for joint in joints for column in joint.values()], None, order
    axes = tuple(axis for axis in AXES["xyzc"] if all(axis in joint for joint in joints))
    if "z" not in axes and any("z" in joint for joint in joints):
        flat = next(
            keys[place] for place in used if any("z" not in p[keys[place]] for p in people)
        )
        raise UserError(f"The joint {flat!r} has no z column, and others have. Add it.")
    return [joint[axis] for joint in joints for axis in axes], axes, order


def order_joints(keys: Sequence[str], layout: Layout | None) -> JointOrder:
    """Put named or numbered joints in the order of `layout`, or of a built-in one that fits."""
    if layout and places(layout).keys() <= set(keys) and not any(_REPEATED in key for key in keys):
        return JointOrder([keys.index(key) for key in places(layout)], layout)
    found = _without_face(keys)
    numbers = sorted(int(key) for key in found if key.isdigit())
    if numbers and len(found) - len(numbers) <= _SPARE_JOINTS:
        return _numbered(
            {int(key): place for key, place in found.items() if key.isdigit()}, layout
        )
    for known in BUILT_IN.values() if len(found) > 2 else ():
        alike = sum(a == b for a, b in zip(found, places(known), strict=False))
        # A name or two may be mistyped, or another version's.
        if (
            len(found) == len(known.joints)
            and _SHARE_IN_PLACE * len(found) <= alike
            and found.keys() != places(known).keys()
        ):
            found = dict(zip(places(known), found.values(), strict=True))
    if repeated := [key for key in found if key.endswith(_REPEATED)]:
        raise UserError(
            f"Two columns hold {repeated[0][:-1]!r}. Keep one, or use a person column."
        )
    by_size = sorted(BUILT_IN.values(), key=lambda known: -len(known.joints))
    own = next((known for known in by_size if places(known).keys() <= found.keys()), None)
    if layout and (lacking := [name for name in layout.joints if joint_key(name) not in found]):
        described = f"({len(found)} named joints, without {', '.join(lacking[:5])})"
        raise mismatch(f"{own.name} {described}" if own else described, layout)
    if own := layout or (own if own and len(found) - len(own.joints) <= _SPARE_JOINTS else None):
        return JointOrder([found[key] for key in places(own)], own)
    if len(found) < _FEWEST_NAMED:
        raise UserError(
            f"The joints ({', '.join(found)}) fit no built-in layout. Describe them in a YAML "
            "file and give it with --layout."
        )
    names = tuple(re.sub("^(left|right)(?=.)", r"\1_", key) for key in found)
    return JointOrder(list(found.values()), names=names)


def _without_face(keys: Sequence[str]) -> dict[str, int]:
    """Each key's place, with MediaPipe Holistic's numbered joints under their names."""
    found = {key: n for n, key in enumerate(keys) if not re.search(r"^face\d|world", key)}
    found = found or {key.replace("world", ""): place for place, key in enumerate(keys)}
    hands = {key: match for key in found if (match := _HAND_POINT.fullmatch(key))}
    if not hands or (first := min(int(match[3]) for match in hands.values())) + 20 < max(
        int(m[3]) for m in hands.values()
    ):
        return found
    numbers = sorted(filter(str.isdigit, found), key=int)
    names = dict(zip(numbers, MEDIAPIPE33.joints, strict=True)) if len(numbers) == 33 else {}
    for key, match in hands.items():
        names[key] = f"{match[1] or match[2]} hand {HAND21.joints[int(match[3]) - first]}"
    return {joint_key(names[key]) if key in names else key: place for key, place in found.items()}


def _numbered(found: dict[int, int], layout: Layout | None) -> JointOrder:
    numbers = sorted(found)
    if numbers[0] > 1 or numbers[-1] - numbers[0] >= len(numbers):
        if layout and len(numbers) < len(layout.joints) > numbers[-1]:
            return JointOrder([found.get(n, -1) for n in range(len(layout.joints))], layout, True)
        if not layout:
            raise UserError(
                f"The joints are {len(numbers)} of the numbers up to {numbers[-1]}. Give --layout."
            )
    if len(numbers) in _BODY_AND_FACE and not (layout and len(layout.joints) == len(numbers)):
        numbers = numbers[: len(MEDIAPIPE33.joints)]
    return JointOrder([found[number] for number in numbers], USUAL.get(len(numbers)), True)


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
def _joint_and_axis(cell: str) -> tuple[str, str, str] | None:
    """The person, or "" if the cell names none, then the joint's key and the axis."""
    person, words = "", words_in(re.sub(r"\s*[(\[].*[)\]]$", "", cell))
    if len(words) > 3 and words[0] in _PERSON and words[1].isdigit():
        person, words = words[1], words[2:]
    if len(words) > 1 and words[-1] in AXIS_OF:
        return person, joint_key(" ".join(words[:-1])), AXIS_OF[words[-1]]
    if len(words) > 1 and words[0] in AXIS_OF:
        return person, joint_key(" ".join(words[1:])), AXIS_OF[words[0]]
    if len(words) > 2 and words[-2] in AXIS_OF and words[-1].isdigit():  # As in `pose_x_12`.
        return person, joint_key(" ".join([*words[:-2], words[-1]])), AXIS_OF[words[-2]]
    # With no separator and in one case, as in `nosex`.
    if words and len(words[-1]) > 1 and words[-1][-1] in "xyz":
        return person, joint_key(" ".join(words)[:-1]), words[-1][-1]
    return None
