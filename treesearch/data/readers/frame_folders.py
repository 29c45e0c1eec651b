"""A folder with a file for each frame, as OpenPose, YOLO, ROMP and MediaPipe scripts write it."""

from collections import Counter
from pathlib import Path

import numpy as np

from search_spaces.user_input import check_count, read_text
from treesearch.data import limits
from treesearch.data.clips import UNREADABLE
from treesearch.data.layout import Layout
from treesearch.data.layouts import AXES
from treesearch.data.readers.arrays import load_array, unflattened
from treesearch.data.readers.frame_names import frame_numbers
from treesearch.data.readers.pose_json import Pose, frame_poses, from_poses, is_json_frame
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import is_litter
from treesearch.data.skeletons import COCO17, HAND21, ROMP71
from treesearch.data.text import read_json
from treesearch.errors import UserError

_SUFFIXES = (".json", ".npy", ".npz", ".txt")
_YOLO_BOX = 5
"""A line starts with the class and the box, and may end with a confidence and a tracking id."""
_MOST_PEOPLE = 8


def is_frame_file(path: Path) -> bool:
    try:
        match path.suffix.lower():
            case ".json":
                return is_json_frame(read_json(path))
            case ".txt":
                return 0 < len(_yolo_poses(path, None)) <= _MOST_PEOPLE
            case ".npy" | ".npz":
                shape = load_array(path).shape
                romp = (
                    len(shape) == 3 and shape[0] <= _MOST_PEOPLE and shape[1] == len(ROMP71.joints)
                )
                return romp or len(shape) == 1 or (len(shape) == 2 and shape[1] <= 4)
    except UNREADABLE:
        pass
    return False


def frame_files(folder: Path) -> list[Path]:
    """The files of the kind that the folder has most of."""
    paths = [
        p for p in folder.iterdir() if p.suffix.lower() in _SUFFIXES and not is_litter(p.name)
    ]
    if not paths:
        raise UserError(f"{folder} has no {', '.join(_SUFFIXES)} file. Give one video's folder.")
    [(suffix, count)] = Counter(path.suffix.lower() for path in paths).most_common(1)
    check_count(count, limits.FRAMES, f"frames in {folder}", "Split the folder.")
    return sorted(path for path in paths if path.suffix.lower() == suffix)


def read_frames(paths: list[Path], layout: Layout | None) -> Recording:
    """Frames are ordered by their names. A damaged one is a gap."""
    folder, suffix = paths[0].parent, paths[0].suffix.lower()
    paths = [path for path in paths if any(map(str.isdigit, path.stem))] or paths
    try:
        numbers = frame_numbers([path.name for path in paths])
    except UserError as error:
        raise UserError(f"{folder}: {error}") from error
    if len(set(numbers)) < len(numbers):
        raise UserError(f"{folder} has two files for one frame number. Remove the extra ones.")
    found: list[tuple[int, Pose]] = []
    errors = []
    for number, path in zip(numbers, paths, strict=True):
        try:
            found += [(number, pose) for pose in _poses(path, layout)]
        except UNREADABLE as error:
            errors.append(error)
    if 2 * len(errors) > len(paths):
        raise UserError(f"Most files in {folder} are not one frame of poses. {errors[0]}")
    if suffix in (".npy", ".npz") and found and found[0][1].values.ndim == 1:
        rows = from_poses(found, numbers, folder, None).bodies[:, 0]
        flat = unflattened(rows.reshape(len(rows), -1), layout)
        return Recording(flat.bodies, min(numbers), flat.skeleton, flat.axes, flat.guessed)
    return from_poses(found, numbers, folder, layout)


def _poses(path: Path, layout: Layout | None) -> list[Pose]:
    if path.suffix.lower() == ".json":
        return frame_poses(read_json(path), layout)
    if path.suffix.lower() == ".txt":
        return _yolo_poses(path, layout)
    values = np.array(load_array(path), np.float32)
    if values.ndim > 3 or (values.ndim == 3 and len(values) > _MOST_PEOPLE):
        raise UserError(f"{path} has the shape {values.shape}. If it is a clip, list it by name.")
    return [Pose(pose) for pose in (values if values.ndim == 3 else [values]) if pose.size]


def _yolo_poses(path: Path, layout: Layout | None) -> list[Pose]:
    poses = []
    counts = [len(own.joints) for own in (layout, COCO17, HAND21) if own]
    for line in filter(str.strip, read_text(path, limits.TEXT_BYTES).splitlines()):
        values = np.array(line.split()[_YOLO_BOX:], np.float32)
        sizes = [
            (n, axes)
            for n in counts
            for axes in ("xyc", "xy")
            if 0 <= len(values) - n * len(axes) <= 2
        ]
        if not sizes:
            raise UserError(f"A line of {path} is not YOLO's class, box and {counts[0]} joints.")
        joints, axes = sizes[0]
        poses.append(Pose(values[: joints * len(axes)].reshape(joints, -1), AXES[axes]))
    return poses
