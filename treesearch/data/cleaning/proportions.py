"""Undoing the stretch in poses that are fractions of a video's width and height.

MediaPipe and YOLO write those. Bundled into registered models.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from treesearch.data.joint_names import places
from treesearch.data.layout import Layout

_ASPECTS = np.array([9 / 16, 3 / 4, 1, 4 / 3, 16 / 9])
_NOMINAL_HEIGHT = 1080
_FEWEST_PIXELS = 20
_FRAMES_TO_JUDGE = 48
# Usual lengths, as shares of the distance from shoulder to hip.
_LIMBS = {
    ("shoulder", "hip"): 1.0,
    ("shoulder", "elbow"): 0.57,
    ("elbow", "wrist"): 0.52,
    ("hip", "knee"): 0.8,
    ("knee", "ankle"): 0.78,
}
_SHOULDERS = 0.7
_FULL_LENGTH = 0.8
"""The quantile of a limb's apparent lengths at which it lies flat to the camera."""
# The loss by which another aspect must beat the expected one: for one clip, and for a source.
_CLEAR_LEAD = 0.012
_SOURCE_LEAD = 0.004


def are_fractions(bodies: np.ndarray, layout: Layout) -> bool:
    points = bodies[:: len(bodies) // _FRAMES_TO_JUDGE + 1, ..., :2]
    points = points[np.isfinite(points).all(axis=-1) & (points != 0).any(axis=-1)]
    if layout.up != "-y" or not len(points):
        return False
    # Joints may be guessed beyond the picture's edge. Metres about the hips are as often negative.
    low, middle, high = np.quantile(points, [0.1, 0.5, 1], axis=0)
    return bool((low > -0.05).all() and middle[0] < 1 and (high < 4).all())


def in_pixels(bodies: np.ndarray, layout: Layout, width: float, height: float) -> np.ndarray:
    """MediaPipe's depth is in the unit of x."""
    scales = {"x": width, "y": height, "z": width}
    return bodies * np.array([scales.get(axis, 1) for axis in layout.axes], np.float32)


def undistorted(bodies: np.ndarray, layout: Layout) -> np.ndarray:
    """Fractions as pixels of a video of the layout's aspect, unless the limbs clearly differ."""
    if layout.aspect is None or not are_fractions(bodies, layout):
        return bodies
    aspect = _likeliest(bodies, layout, layout.aspect, _CLEAR_LEAD)
    return (
        bodies
        if aspect == 1
        else in_pixels(bodies, layout, aspect * _NOMINAL_HEIGHT, _NOMINAL_HEIGHT)
    )


def usual_aspect(clips: Sequence[np.ndarray], layout: Layout) -> float | None:
    """The aspect of most of a source's videos, or None if its poses are not in a picture."""
    if fractions := [bodies for bodies in clips if are_fractions(bodies, layout)]:
        found = sorted(_likeliest(bodies, layout, 1, _SOURCE_LEAD) for bodies in fractions)
        return found[len(found) // 2]
    # A model of pixels may be given fractions later, most likely of a 16:9 video.
    pixels = layout.dimensions == 2 and any(
        (bodies[..., :2] > _FEWEST_PIXELS).any() for bodies in clips
    )
    return float(_ASPECTS[-1]) if pixels else None


def _likeliest(bodies: np.ndarray, layout: Layout, expected: float, lead: float) -> float:
    """The width / height at which the limbs are most like a person's."""
    aspects = np.array([expected, *_ASPECTS])
    losses = _losses(bodies, layout, aspects)
    losses[0] -= lead
    return float(aspects[losses.argmin()])


def _losses(bodies: np.ndarray, layout: Layout, aspects: np.ndarray) -> np.ndarray:
    """A limb that points at the camera looks shorter, and none looks longer: a quantile loss."""
    starts, ends, usual = _limbs(layout)
    points = bodies[:: len(bodies) // _FRAMES_TO_JUDGE + 1, ..., :2].astype(np.float64)
    points[(points == 0).all(axis=-1)] = np.nan
    poses = points.reshape(-1, *points.shape[2:])
    limbs = poses[:, starts] - poses[:, ends]
    limbs = limbs[np.isfinite(limbs[..., 0]).sum(axis=1) >= 3]
    if not len(limbs):
        return np.zeros(len(aspects))
    across, upward = limbs[..., 0] * aspects[:, None, None], limbs[..., 1]
    lengths = np.hypot(across, upward)
    logs = np.log(np.maximum(lengths / usual, 1e-6))
    # NaN sorts last, so each pose's scale is a quantile of the limbs that were seen.
    rank = (_FULL_LENGTH * np.isfinite(logs).sum(axis=2, keepdims=True)).astype(int)
    excess = (logs - np.take_along_axis(np.sort(logs, axis=2), rank, axis=2)).clip(min=-1.2)
    return np.nanmean(excess * (_FULL_LENGTH - (excess < 0)), axis=(1, 2))


@lru_cache(maxsize=16)
def _limbs(layout: Layout) -> tuple[list[int], list[int], list[float]]:
    known = places(layout)
    sided = {(side + a, side + b): n for (a, b), n in _LIMBS.items() for side in ("left", "right")}
    lengths = {("leftshoulder", "rightshoulder"): _SHOULDERS, **sided}
    found = [pair for pair in lengths if set(pair) <= known.keys()]
    return [known[a] for a, _ in found], [known[b] for _, b in found], [lengths[p] for p in found]
