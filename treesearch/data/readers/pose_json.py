"""The JSON that OpenPose and AlphaPose write, and lists of frames with one key for each role."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from search_spaces.user_input import check_count
from treesearch.data import limits
from treesearch.data.layouts import AXES
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import is_litter
from treesearch.data.skeletons import COCO17, OPENPOSE18, OPENPOSE25
from treesearch.data.text import read_json
from treesearch.errors import UserError

_SKELETONS = {len(layout.joints): layout for layout in (COCO17, OPENPOSE18, OPENPOSE25)}
_NUMBERED = re.compile(r"(.*?)(\d{1,18})(\D*)")
_FEWEST_VALUES = 15
_MALFORMED = (AttributeError, KeyError, OverflowError, TypeError, ValueError)

Detection = tuple[int, Any, Any]
"""A frame number, a tracking id or None, and a flat list of x, y, confidence."""


def json_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() == ".json" and not is_litter(path.name)
    )


def is_openpose_frame(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("people"), list)


def read_json_folder(folder: Path) -> Recording:
    """A folder of OpenPose frames, ordered by their numbers. A damaged frame is a gap."""
    paths = json_files(folder)
    if len(paths) == 1:
        return read_json_file(paths[0])
    numbered = [(match, path) for path in paths if (match := _NUMBERED.fullmatch(path.stem))]
    if not numbered:
        raise UserError(f"{folder} has no numbered OpenPose .json files.")
    check_count(len(numbered), limits.FRAMES, f"frames in {folder}", "Split the folder.")
    if len(videos := sorted({match[1] for match, _ in numbered})) > 1:
        raise UserError(
            f"{folder} mixes the frames of {videos[0]!r} and {videos[1]!r}. "
            "Give each video a folder of its own."
        )
    if len({int(match[2]) for match, _ in numbered}) < len(numbered):
        raise UserError(f"{folder} has two files for one frame number. Remove the extra ones.")
    detections: list[Detection] = []
    damaged = []
    for match, path in numbered:
        try:
            detections += _openpose_frame(int(match[2]), read_json(path))
        except _MALFORMED:
            damaged.append(path)
    if 2 * len(damaged) > len(numbered):
        raise UserError(f"{damaged[0]} and most files beside it are not OpenPose frames.")
    return _recording(detections, folder)


def read_json_file(path: Path) -> Recording:
    try:
        return _recording(_detections(read_json(path)), path)
    except UserError:
        raise
    except _MALFORMED as error:
        raise UserError(
            f"{path} is not the JSON of OpenPose or AlphaPose, nor a list of frames ({error})."
        ) from error


def _detections(content: Any) -> list[Detection]:
    if is_openpose_frame(content):
        return _openpose_frame(0, content)
    if not isinstance(content, list):
        raise TypeError
    detections: list[Detection] = []
    for frame, entry in enumerate(content):
        if "image_id" in entry:
            detections.append(
                (_image_number(entry["image_id"]), entry.get("idx"), entry["keypoints"])
            )
        elif is_openpose_frame(entry):
            detections += _openpose_frame(frame, entry)
        else:
            detections += [
                (frame, role, values)
                for role, values in entry.items()
                if isinstance(values, list) and len(values) >= _FEWEST_VALUES
            ]
    return detections


def _openpose_frame(frame: int, content: dict[str, Any]) -> list[Detection]:
    detections = []
    for person in content["people"]:
        # Before version 1.3 the key had no `_2d`.
        values = person.get("pose_keypoints_2d", person.get("pose_keypoints"))
        tracked = person.get("person_id", -1) not in (-1, [-1])
        if values:
            # As an array at once: lists of floats take eight times the memory.
            pose = np.array(values, np.float32)
            detections.append((frame, person["person_id"] if tracked else None, pose))
    return detections


def _image_number(image: Any) -> int:
    if not (match := _NUMBERED.fullmatch(Path(str(image)).stem)):
        raise UserError(f"The image_id {image!r} has no frame number. Number the images.")
    return int(match[2])


def _recording(detections: list[Detection], path: Path) -> Recording:
    if not detections:
        raise UserError(f"Nobody is in any frame of {path}.")
    frames, ids, values = zip(*detections, strict=True)
    if len(sizes := {len(pose) for pose in values}) > 1 or sizes.pop() % 3:
        raise UserError(f"The poses in {path} must all be x, y, confidence of the same joints.")
    poses = np.array(values, np.float32).reshape(len(values), -1, 3)
    names = None if None in ids else [str(name) for name in ids]
    return Recording.from_detections(
        frames, poses, names, _SKELETONS.get(poses.shape[1]), AXES["xyc"]
    )
