"""From a raw array of bodies to a clip of one or two people. Bundled into registered models."""

import re
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from treesearch.data.cleaning.people import choose_people, presence
from treesearch.data.cleaning.proportions import undistorted
from treesearch.data.layout import Layout
from treesearch.data.limits import check_recording
from treesearch.errors import UserError

_LARGEST_COORDINATE = 1e9
_MOST_PEOPLE_FIRST = 4
_TRUNK = re.compile("spine|hip|pelvis|torso|root", re.IGNORECASE)


class LayoutMismatch(UserError):
    """The data holds another skeleton than the layout describes."""


def clean_clip(keypoints: ArrayLike, layout: Layout, main: str = "") -> np.ndarray:
    """Return a new float32 array (frames, 1 or 2 people, joints, axes), the main actor first.

    `keypoints` is (frames, people, joints, axes) or (frames, joints, axes). Joints that were not
    seen become NaN on every axis, and frames with nobody in them are cut from both ends.
    `main` says who goes first, as in `choose_people`. Cleaning a clean clip changes nothing.
    """
    raw = with_people_axis(keypoints)
    if raw.shape[2:] != (len(layout.joints), len(layout.axes)):
        raise LayoutMismatch(
            f"The data has {raw.shape[2]} joints of {raw.shape[3]} values (its shape is "
            f"{raw.shape}), but the layout is {layout}. Give data of that layout, shaped "
            "(frames, people, joints, axes)."
        )
    check_recording(raw.shape[0], raw.shape[1], raw.shape[2] * raw.shape[3])
    with np.errstate(over="ignore", invalid="ignore"):
        bodies = raw.astype(np.float32, order="C")
    bodies[_missing(bodies, layout)] = np.nan
    if not presence(bodies).any():
        raise UserError("Nobody is in any frame: every joint is zero or missing.")
    people = choose_people(undistorted(bodies, layout), layout, main)
    occupied = np.flatnonzero(presence(people).any(axis=1))
    trimmed = people[occupied[0] : occupied[-1] + 1]
    return np.ascontiguousarray(trimmed)


def frames_first(keypoints: ArrayLike) -> np.ndarray:
    """As `with_people_axis`, for a user's array, which may be pyskl's (people, frames, ...)."""
    raw = with_people_axis(keypoints)
    return raw.swapaxes(0, 1) if raw.shape[1] > max(raw.shape[0], _MOST_PEOPLE_FIRST) else raw


def with_people_axis(keypoints: ArrayLike) -> np.ndarray:
    """View an array of numbers as (frames, people, joints, axes)."""
    try:
        raw = np.asarray(keypoints)
    except ValueError as error:
        raise UserError("The keypoints are ragged. Give every frame the same shape.") from error
    if raw.dtype.kind not in "fiu":
        raise UserError(f"The keypoints are of type {raw.dtype}. Give numbers.")
    if raw.ndim not in (3, 4):
        raise UserError(
            f"The keypoints have the shape {raw.shape}. Give (frames, people, joints, axes) "
            "or (frames, joints, axes)."
        )
    return raw[:, None] if raw.ndim == 3 else raw


def _missing(bodies: np.ndarray, layout: Layout) -> np.ndarray:
    # Axis by axis, because NumPy reduces slowly over a last axis of three.
    sound, nonzero = np.abs(bodies) < _LARGEST_COORDINATE, bodies != 0
    seen, placed = sound[..., 0], nonzero[..., 0]
    for axis in range(1, bodies.shape[-1]):
        seen = seen & sound[..., axis]
    for axis in range(1, layout.dimensions):
        placed = placed | nonzero[..., axis]
    if "confidence" in layout.axes:
        seen = seen & (bodies[..., -1] > 0)
    zero = seen & ~placed
    seen = seen & placed
    candidates = (zero.sum(axis=2) == 1) & zero[..., _trunk_joints(layout)].any(axis=2)
    if candidates.any():
        points = bodies[candidates][..., : layout.dimensions]
        centred = _surrounds_origin(points, seen[candidates])
        seen[candidates] |= zero[candidates] & centred[:, None]
    return ~seen


def _surrounds_origin(points: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Whether each body was centred, so that a trunk joint at zero is a real position."""
    low = np.where(seen[..., None], points, 2 * _LARGEST_COORDINATE).min(axis=1)
    high = np.where(seen[..., None], points, -2 * _LARGEST_COORDINATE).max(axis=1)
    slack = (high - low).max(axis=1, keepdims=True) / 4
    # Pixels are never negative, and a depth camera sees nobody at its own position.
    return (low < 0).any(axis=1) & ((low < slack) & (high > -slack)).all(axis=1)


@lru_cache(maxsize=16)
def _trunk_joints(layout: Layout) -> list[int]:
    sided = {joint for pair in layout.mirror for joint in pair}
    named = {index for index, name in enumerate(layout.joints) if _TRUNK.search(name)}
    return sorted((named - sided) | {layout.center})
