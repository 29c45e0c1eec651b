"""A clip of one layout as a clip of another: joints by name, and the same way up."""

import numpy as np

from treesearch.data.cleaning.raw_clips import LayoutMismatch
from treesearch.data.joint_names import namesakes
from treesearch.data.layout import Layout

_LEAST_MATCHED_SHARE = 2 / 3
# Rotations, never reflections, that bring each `up` to +y. Networks are fed by the same ones.
_TO_Y_UP = {
    "y": np.eye(3),
    "-y": np.diag([-1.0, -1, 1]),
    "z": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "-z": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
}


def check_convertible(source: Layout, target: Layout) -> None:
    if source.dimensions < target.dimensions:
        raise LayoutMismatch(
            f"The layout {source} has no depth, which {target} needs. Use a model trained in 2D."
        )
    found = namesakes(target, source)
    if len(found) < _LEAST_MATCHED_SHARE * len(target.joints):
        lacking = [name for joint, name in enumerate(target.joints) if joint not in found]
        raise LayoutMismatch(
            f"The layout {source} lacks {len(lacking)} joints of {target}, such as "
            f"{', '.join(lacking[:5])}. Give them these names in the layout file, or use a model "
            "trained on this skeleton."
        )


def converted(keypoints: np.ndarray, source: Layout, target: Layout) -> np.ndarray:
    """A cleaned clip in the layout `target`. A joint that `source` cannot supply is missing."""
    check_convertible(source, target)
    joints = np.full((*keypoints.shape[:2], len(target.joints), len(source.axes)), np.nan, "f4")
    for joint, parts in namesakes(target, source).items():
        joints[:, :, joint] = keypoints[:, :, parts].mean(axis=2)
    points = turned(joints[..., : source.dimensions], source.up, target.up)
    points = points[..., : target.dimensions]
    if "confidence" not in target.axes:
        return np.ascontiguousarray(points)
    seen = np.where(np.isnan(points[..., :1]), points[..., :1], 1)
    return np.concatenate([points, joints[..., -1:] if "confidence" in source.axes else seen], -1)


def turned(points: np.ndarray, up: str, wanted_up: str) -> np.ndarray:
    """(..., 2 or 3) coordinates, rotated so that `wanted_up` points where `up` did."""
    axes = points.shape[-1]
    return points @ (_TO_Y_UP[up].T @ _TO_Y_UP[wanted_up])[:axes, :axes].astype(np.float32)
