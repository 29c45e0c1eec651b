"""The text of an NTU RGB+D .skeleton file."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treesearch.data.readers.recording import Recording
from treesearch.data.skeletons import NTU25
from treesearch.errors import UserError

_JOINTS = len(NTU25.joints)


def parse_skeleton(text: bytes) -> Recording:
    """Read x, y and z of every body, with a slot for each tracking id.

    Python walks only the few lines that count frames and bodies. Arrow splits and converts the
    joint lines, and leaves the nine other numbers on each of them untouched.
    """
    if not text.endswith(b"\n"):
        text += b"\n"
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    starts = np.concatenate([[0], ends]).astype(np.int32)
    try:
        frames, ids, first_lines = _bodies(text, starts.data)
        lines = pa.StringArray.from_buffers(len(ends), pa.py_buffer(starts), pa.py_buffer(text))
        joint_lines = (np.array(first_lines, np.int64)[:, None] + np.arange(_JOINTS)).ravel()
        poses = _coordinates(lines, joint_lines).reshape(-1, _JOINTS, 3)
    except (ValueError, IndexError) as error:
        raise UserError("The .skeleton file is cut short or damaged. Fetch it again.") from error
    return Recording.from_detections(frames, poses, ids, NTU25, NTU25.axes)


def _bodies(text: bytes, starts: memoryview) -> tuple[list[int], list[bytes], list[int]]:
    """Each body's frame, tracking id and first joint line. Ids are too long for a float."""
    frames, ids, first_lines = [], [], []
    line = 1
    for frame in range(int(text[: starts[1]])):
        count = int(text[starts[line] : starts[line + 1]])
        line += 1
        for _ in range(count):
            if int(text[starts[line + 1] : starts[line + 2]]) != _JOINTS:
                raise ValueError("wrong joint count")
            frames.append(frame)
            ids.append(text[starts[line] : starts[line + 1]].split(None, 1)[0])
            first_lines.append(line + 2)
            line += 2 + _JOINTS
    return frames, ids, first_lines


def _coordinates(lines: pa.StringArray, wanted: np.ndarray) -> np.ndarray:
    fields = pc.ascii_split_whitespace(lines, max_splits=3)
    offsets = fields.offsets.to_numpy()
    if (offsets[wanted + 1] - offsets[wanted] < 4).any():
        raise ValueError("short joint line")
    numbers = fields.values.take((offsets[wanted, None] + np.arange(3)).ravel())
    return numbers.cast(pa.float64()).to_numpy()
