"""Arrays of poses, which name neither their joints nor their axes."""

from itertools import product
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.typing import ArrayLike

from search_spaces.user_input import check_count
from treesearch.data import limits
from treesearch.data.cleaning.raw_clips import LayoutMismatch, frames_first
from treesearch.data.clips import DAMAGED_ARRAY, DAMAGED_ZIP
from treesearch.data.layout import Layout
from treesearch.data.layouts import AXES
from treesearch.data.readers.recording import Recording
from treesearch.data.skeletons import HAND21, MEDIAPIPE33, MEDIAPIPE75, NTU25
from treesearch.errors import UserError

_POINTS = ("keypoints", "keypoint", "coordinates", "joints", "poses", "reconstruction", "data")
_SCORES = ("keypoint_scores", "keypoint_score", "scores")
# By the length of a row. MediaPipe Holistic: the body with visibilities, the face, both hands.
_HOLISTIC = (132 + 126, 132 + 468 * 3 + 126, 132 + 478 * 3 + 126)
_USUAL = {63: HAND21, 126: HAND21, 99: MEDIAPIPE33, 132: MEDIAPIPE33, 225: MEDIAPIPE75, 150: NTU25}
_MOST_LEADING = 3
_TRACKING_STATES = (0, 1, 2)


def load_array(path: Path) -> np.ndarray:
    """A .npy file is mapped into memory, so that a scene costs only its own frames."""
    try:
        if path.suffix.lower() == ".npy":
            # NumPy would resolve a Path, and a memmap's views cost more than a plain array's.
            return np.asarray(np.lib.format.open_memmap(str(path), mode="r"))
        with ZipFile(path) as packed, np.load(path) as archive:
            size = sum(member.file_size for member in packed.infolist())
            check_count(size, 8 * limits.VALUES, f"bytes in {path}", "Cut the recording shorter.")
            names = [name for name in _POINTS if name in archive][:1] or archive.files
            if len(names) != 1:
                raise UserError(f"{path} holds {', '.join(names)}. Call its poses `keypoints`.")
            scores = [archive[name][..., None] for name in _SCORES if name in archive][:1]
            points = archive[names[0]]
            fitting = [score for score in scores if score.shape[:-1] == points.shape[:-1]]
            return np.concatenate([points, *fitting], axis=-1)
    except UserError:
        raise
    except (*DAMAGED_ARRAY, *DAMAGED_ZIP) as error:
        raise UserError(
            f"{path} is not a whole {path.suffix} file of numbers ({error})."
        ) from error


def array_recording(keypoints: ArrayLike, layout: Layout | None) -> Recording:
    """From (frames, people, joints, axes), pyskl's order, one person's, or a flat row a frame."""
    if getattr(keypoints, "ndim", 0) == 2 and np.asarray(keypoints).dtype.kind in "fiu":
        return unflattened(np.asarray(keypoints), layout)
    shape: tuple[int, ...] = getattr(keypoints, "shape", ())
    if len(shape) == 4 and shape[0] == 3 > shape[3] and layout and "z" in layout.axes:
        raise UserError(
            f"The shape {shape} may be ST-GCN's (axes, frames, joints, people). Give (frames, "
            "people, joints, axes)."
        )
    return Recording(frames_first(keypoints))


def unflattened(rows: np.ndarray, layout: Layout | None) -> Recording:
    """A row is a frame: perhaps its number or time, then each person's joints in turn."""
    frames, width = rows.shape
    if width in _HOLISTIC:
        hands = rows[:, -126:].reshape(frames, 1, 42, 3)
        hands = np.concatenate([hands, np.ones((frames, 1, 42, 1), hands.dtype)], axis=3)
        bodies = np.concatenate([rows[:, :132].reshape(frames, 1, 33, 4), hands], axis=2)
        return Recording(bodies, skeleton=MEDIAPIPE75, axes=AXES["xyzc"])
    if width % 543 == 0 and width // 543 in (3, 4) and not (layout and len(layout.joints) == 543):
        return Recording(rows.reshape(frames, 1, 543, -1), axes=AXES["xyzc"][: width // 543])
    if not (skeleton := layout or _USUAL.get(width)):
        raise UserError(f"A frame has {width} numbers and no joint's name. Give --layout.")
    joints = len(skeleton.joints)
    if width <= 4 and frames % joints == 0:  # A row is a joint.
        return Recording(rows.reshape(-1, 1, joints, width))
    for people, values in product((1, 2), (3, 4, 2)):
        leading = width - people * joints * values
        counts_up = (np.diff(rows[:, : max(leading, 0)], axis=0) >= 0).all(axis=0)
        if leading == 0 or (0 < leading <= _MOST_LEADING and counts_up.any()):
            bodies = rows[:, leading:].reshape(frames, people, joints, values)
            if (
                values == 4
                and "z" in skeleton.axes
                and np.isin(bodies[..., 3], _TRACKING_STATES).all()
            ):
                bodies, values = np.where(bodies[..., 3:] > 0, bodies[..., :3], np.nan), 3
            # MediaPipe's third value is depth, though its layouts usually have a confidence there.
            depth = (
                values == 3
                and skeleton.name.startswith(("mediapipe", "hand"))
                and (bodies[..., 2] < 0).any()
            )
            return Recording(
                bodies,
                skeleton=None if layout else skeleton,
                axes=AXES["xyz"] if depth else None,
                guessed=True,
            )
    raise LayoutMismatch(
        f"A frame has {width} numbers, which is not 2, 3 or 4 for each joint of {skeleton}. Give "
        "the data's own layout, or name the columns as in nose_x."
    )
