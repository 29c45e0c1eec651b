"""Poses in JSON: frames that list people who have joints, under any of the usual keys.

That is how OpenPose, AlphaPose, MMPose, Azure Kinect and MediaPipe scripts write them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from treesearch.data.joint_names import joint_key
from treesearch.data.layout import Layout
from treesearch.data.layouts import AXES
from treesearch.data.readers.frame_names import frame_numbers
from treesearch.data.readers.joint_columns import AXIS_OF, order_joints
from treesearch.data.readers.recording import Recording
from treesearch.data.skeletons import COCO17, OPENPOSE25, OPENPOSE67, USUAL
from treesearch.data.text import read_json
from treesearch.errors import UserError

_FRAMES = ("frames", "instance_info", "annotations", "predictions", "results", "data")
_FRAME_NAME = ("image_id", "frame_id", "frame", "frame_index", "frame_idx", "frame_number")
_PEOPLE = ("people", "instances", "bodies", "persons", "poses", "skeletons", "detections")
_PERSON_ID = ("person_id", "track_id", "body_id", "idx")
_JOINTS = (
    *("pose_keypoints_2d", "pose_keypoints", "keypoints", "joint_positions", "joints"),
    *("pose_landmarks", "landmarks", "skeleton", "pose"),
)
_SCORES = ("keypoint_scores", "keypoint_score", "scores")
_OPENPOSE_HANDS = ("hand_left_keypoints_2d", "hand_right_keypoints_2d")
_USUAL = USUAL | {len(OPENPOSE25.joints): OPENPOSE25}
_FEWEST_VALUES = 15
_MALFORMED = (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError)


@dataclass(frozen=True, slots=True)
class Pose:
    """One person in one frame."""

    values: np.ndarray
    """(joints, axes)."""
    axes: tuple[str, ...] | None = None
    names: tuple[str, ...] = ()
    person: str | None = None


def read_json_file(path: Path, layout: Layout | None) -> Recording:
    content = read_json(path)
    with _understanding(content, path):
        if series := _series(content):
            frames, found = list(range(len(series))), list(enumerate(series))
        else:
            entries = _entries(content)
            names = [str(name) for name, _ in entries]
            frames = (
                [int(name) for name in names]
                if all(map(str.isdigit, names))
                else frame_numbers(names)
            )
            found = [
                (frame, pose)
                for frame, (_, entry) in zip(frames, entries, strict=True)
                for pose in _poses(entry, layout)
            ]
            if not found and not any(is_json_frame(entry) or not entry for _, entry in entries):
                raise TypeError
        if names := _listed_names(content):
            found = [(frame, replace(pose, names=tuple(names))) for frame, pose in found]
    return from_poses(found, frames, path, layout)


def is_json_frame(content: Any) -> bool:
    """Whether this is the list of people in one frame."""
    if isinstance(content, dict):
        return isinstance(_first(content, _PEOPLE), list) and _first(content, _FRAMES) is None
    # MMPose writes an image's people as a bare list.
    return (
        isinstance(content, list)
        and bool(content)
        and all(
            isinstance(entry, dict) and "bbox" in entry and _first(entry, _FRAME_NAME) is None
            for entry in content
        )
    )


def frame_poses(content: Any, layout: Layout | None) -> list[Pose]:
    with _understanding(content, "It"):
        if not (poses := _poses(content, layout)) and content and not is_json_frame(content):
            raise TypeError
        return poses


def from_poses(
    found: list[tuple[int, Pose]], frames: Sequence[int], path: Path, layout: Layout | None
) -> Recording:
    """`frames` includes those with nobody in them."""
    if not found:
        raise UserError(f"Nobody is in any frame of {path}.")
    numbers, poses = zip(*found, strict=True)
    axes, names = (
        poses[0].axes,
        tuple(dict.fromkeys(name for own in {p.names: 0 for p in poses} for name in own)),
    )
    rows = [_with_all_joints(pose, names) for pose in poses]
    if len({row.shape for row in rows}) > 1:
        raise UserError(f"The poses in {path} must all have the same joints and axes.")
    values = np.array(rows)
    if values.ndim == 2:  # Flat rows, which the caller unfolds.
        values = values[..., None]
    elif axes is None:
        third = values[..., 2:3][np.isfinite(values[..., 2:3])]
        scored = third.size and third.min() >= 0 and third.max() <= 1
        axes = {2: AXES["xy"], 3: AXES["xyc" if scored else "xyz"], 4: AXES["xyzc"]}.get(
            values.shape[2]
        )
    ids = [pose.person for pose in poses]
    recording = Recording.from_detections(
        numbers, values, None if None in ids else ids, axes=axes, span=frames
    )
    if not names:
        return replace(recording, skeleton=_USUAL.get(values.shape[1]), guessed=True)
    order = order_joints([joint_key(name) for name in names], layout)
    return order.applied(recording)


def _with_all_joints(pose: Pose, names: tuple[str, ...]) -> np.ndarray:
    """A file that names joints may leave out those that were not seen."""
    if pose.names == names:
        return pose.values
    values = np.full((len(names), pose.values.shape[1]), np.nan, np.float32)
    values[[names.index(name) for name in pose.names]] = pose.values
    return values


@contextmanager
def _understanding(content: Any, source: object) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except _MALFORMED as error:
        entry = content[0] if isinstance(content, list) and content else content
        found = f"the keys {', '.join(entry)[:200]}" if isinstance(entry, dict) else "no keys"
        raise UserError(
            f"{source} is JSON with {found}, in which no poses were recognised. Give a list of "
            "frames, each with `people` who have `keypoints`."
        ) from error


def _first(entry: Any, keys: tuple[str, ...]) -> Any:
    found = (entry[key] for key in keys if key in entry) if isinstance(entry, dict) else iter(())
    return next(found, None)


def _entries(content: Any) -> list[tuple[Any, Any]]:
    """Frames, or AlphaPose's single people, each with its frame's name or number."""
    if is_json_frame(content):
        return [(0, content)]
    content = _first(content, _FRAMES) or content
    if isinstance(content, dict):
        if not all(any(map(str.isdigit, key)) for key in content):
            raise TypeError
        return list(content.items())
    names = [_first(entry, _FRAME_NAME) for entry in content]
    return list(zip(range(len(content)) if None in names else names, content, strict=True))


def _poses(entry: Any, layout: Layout | None) -> list[Pose]:
    """The people in a frame, however deep they are listed."""
    if not entry:
        return []
    if (people := _first(entry, _PEOPLE)) is not None:
        return _poses(people, layout)
    if (joints := _first(entry, _JOINTS)) is not None:
        return [_person(entry, joints, layout)] if joints else []
    items = list(entry.values()) if isinstance(entry, dict) else entry
    if _is_point(items[-1]) and len(items) > 4:
        return [_pose(entry)]
    if isinstance(entry, list):
        flat = isinstance(entry[0], int | float)
        return [_pose(entry)] if flat else [p for item in entry for p in _poses(item, layout)]
    return [
        replace(_pose(values), person=role)
        for role, values in entry.items()
        if isinstance(values, list) and len(values) >= _FEWEST_VALUES
    ]


def _is_point(item: Any) -> bool:
    if isinstance(item, dict):
        return "x" in item or "X" in item
    return isinstance(item, list) and 2 <= len(item) <= 4 and isinstance(item[0], int | float)


def _person(entry: dict[str, Any], joints: Any, layout: Layout | None) -> Pose:
    if layout and layout.joints == OPENPOSE67.joints and _OPENPOSE_HANDS[0] in entry:
        joints = [*joints, *(v for key in _OPENPOSE_HANDS for v in entry[key] or [0] * 63)]
    pose = _pose(joints)
    if scores := _first(entry, _SCORES):
        values = np.column_stack([pose.values, np.ravel(scores)]).astype(np.float32)
        pose = replace(pose, values=values, axes=AXES["xyc" if values.shape[1] == 3 else "xyzc"])
    person = _first(entry, _PERSON_ID)
    return replace(pose, person=None if person in (None, -1, [-1]) else str(person))


def _pose(joints: Any) -> Pose:
    """From a flat list of x, y, confidence, or from points that may have names."""
    names = ()
    if isinstance(joints, dict):
        joints = {name: point for name, point in joints.items() if _is_point(point)}
        names, joints = tuple(joints), list(joints.values())
    if isinstance(joints[0], dict):
        keys = _axis_keys(joints[0])
        values = np.array(
            [[joint.get(key) for key in keys.values()] for joint in joints], np.float32
        )
        if "name" in joints[0]:
            names = tuple(joint["name"] for joint in joints)
        return Pose(values, tuple(keys), names)
    # As an array at once: lists of floats take eight times the memory.
    values = np.array(joints, np.float32)
    if values.ndim > 1:
        return Pose(values.reshape(-1, values.shape[-1]), None, names)
    axes = AXES["xy" if len(values) == 2 * len(COCO17.joints) else "xyc"]
    return Pose(values.reshape(-1, len(axes)), axes)


def _axis_keys(point: dict[str, Any]) -> dict[str, str]:
    keys = {AXIS_OF.get(key.lower()): key for key in reversed(point)}
    return {axis: keys[axis] for axis in AXES["xyzc"] if axis in keys or axis in "xy"}


def _series(content: Any) -> list[Pose]:
    """DREAM's form: for each joint and axis, a list over the frames."""
    joints = _first(content, _JOINTS)
    if not (
        isinstance(joints, dict) and isinstance(_first(next(iter(joints.values())), ("x",)), list)
    ):
        return []
    keys = min(map(_axis_keys, joints.values()), key=len)
    length = max(len(joint[key]) for joint in joints.values() for key in keys.values())
    values = [
        [joint[key] + [None] * (length - len(joint[key])) for key in keys.values()]
        for joint in joints.values()
    ]
    frames = np.array(values, np.float32).transpose(2, 0, 1)
    return [Pose(frame, tuple(keys), tuple(joints)) for frame in frames]


def _listed_names(content: Any) -> list[str]:
    by_number = _first(_first(content, ("meta_info",)), ("keypoint_id2name",)) or {}
    # MMPose's names for hands and faces differ from model to model, and their count tells more.
    if 0 < len(by_number) <= 20:
        return list(by_number.values())
    return _first(content, ("joint_names", "keypoint_names")) or []
