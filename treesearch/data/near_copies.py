"""Finding copies whose values differ: moved, rescaled, turned, mirrored, rounded or jittered.

Each frame is reduced to a shape that those changes leave alone. A k-d tree over short windows of
shapes proposes a few partners for each clip, and only those are compared joint by joint.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import IO

import numpy as np
from scipy.spatial import KDTree

from treesearch.data.layout import Layout

_FEWEST_FRAMES = 12
_CHANNELS = 16
_HALF = 4
"""A window is the mean shape over this many frames, and over as many after them."""
_NEIGHBOURS = 6
_PROPOSALS = 4
_FRAMES_PER_PROPOSAL = 32
"""A long clip may hold many others, so it gets more proposals."""
_LARGEST_SHAPE_DRIFT = 0.5

# Mean squared differences, as shares of the variance of the motion. The closest repeated takes
# in UTD-MHAD, UI-PRMD and Bandai Namco's motion capture differ by 0.015, 0.009 and 0.005.
_SAME = 1e-5
_CLOSE = 0.001
_LARGEST_JITTER = 0.5
_LARGEST_DRIFT = 0.01
# Jitter is new in every frame. Of the difference between two takes, a fifth or more lasts.
_LASTING_SHARE = 0.1


class NearCopyFinder:
    """Takes clips one by one, and keeps their shapes and coordinates in a scratch file."""

    def __init__(self, scratch: IO[bytes], layout: Layout) -> None:
        self._scratch, self._layout = scratch, layout
        self._places: list[tuple[int, int, int]] = []
        self._probes = bytearray()
        joints = len(layout.joints)
        # NumPy keeps a bit generator's raw stream the same from version to version.
        raw = np.random.PCG64(0).random_raw((max(joints, _CHANNELS), _CHANNELS)) / 2**64 - 0.5
        self._mix = np.linalg.qr(raw)[0][:joints]
        self._sides = left, right = np.array(layout.mirror, int).reshape(-1, 2).T
        self._mirrored = np.arange(joints)
        self._mirrored[left], self._mirrored[right] = right, left

    def add(self, keypoints: np.ndarray) -> None:
        frames = len(keypoints) if len(keypoints) >= _FEWEST_FRAMES else 0
        self._places.append((self._scratch.seek(0, 2), frames, keypoints.shape[1]))
        if frames:
            points = keypoints[..., : self._layout.dimensions].astype(np.float32)
            shapes = (_radii(points, *self._sides) @ self._mix).astype(np.float32)
            self._probes += _windows(shapes, _probe_frames(frames)).tobytes()
            self._scratch.write(shapes.tobytes() + points.tobytes())

    def links(self, first: float = math.inf) -> Iterator[tuple[int, int, bool]]:
        """Pairs of copies, and whether they are the same but for position, scale and mirroring.

        Only those in which one clip is among the `first` that were added.
        """
        lengths = np.array([frames for _, frames, _ in self._places], int)
        if len(clips := np.flatnonzero(lengths)) < 2:
            return
        frames = np.array([_probe_frames(length) for length in lengths[clips]])
        owners, frames = clips.repeat(frames.shape[1]), frames.ravel()
        tree = KDTree(np.frombuffer(self._probes, np.float32).reshape(len(owners), -1))
        for clip in clips.tolist():
            shapes = self._shapes(clip)
            starts = np.arange(0, len(shapes) - 2 * _HALF + 1, _HALF)
            # A copy is far nearer than any other take, so a rough search finds it. An exact one
            # would take nearly quadratic time.
            distances, probes = tree.query(_windows(shapes, starts), _NEIGHBOURS, eps=5)
            others, shifts = owners[probes], starts[:, None] - frames[probes]
            if clip >= first and others.min() >= first:
                continue
            shared = np.minimum(len(shapes) - shifts.clip(0), lengths[others] + shifts.clip(max=0))
            usable = (others != clip) & (shared >= _FEWEST_FRAMES)
            pairs = np.stack([others[usable], shifts[usable]], 1)[distances[usable].argsort()]
            proposals = list(dict.fromkeys(map(tuple, pairs.tolist())))
            count = _PROPOSALS + len(shapes) // _FRAMES_PER_PROPOSAL
            for other, shift in self._likeliest(shapes, proposals[:count]):
                if min(clip, other) >= first:
                    continue
                if (difference := self._difference(clip, other, shift)) is not None:
                    yield clip, other, difference < _SAME

    def _likeliest(
        self, shapes: np.ndarray, proposals: list[tuple[int, ...]]
    ) -> list[tuple[int, ...]]:
        """The better third of the proposals, by the shapes of all frames that they would share."""
        scored = []
        for other, shift in proposals:
            ours, theirs = _overlap(shapes, self._shapes(other), shift)
            total, lasting = _energies(ours - theirs)
            if lasting < _LARGEST_SHAPE_DRIFT * (motion := _shared_motion(ours, theirs)):
                scored.append((total / max(motion, 1e-30), other, shift))
        return [entry[1:] for entry in sorted(scored)[: len(proposals) // 3 + 1]]

    def _difference(self, clip: int, other: int, shift: int) -> float | None:
        """How far two copies differ, as a share of their motion. None if they are no copies."""
        ours, theirs = _overlap(self._points(clip), self._points(other), shift)
        people = min(ours.shape[1], theirs.shape[1])
        orders = (1, -1)[: theirs.shape[1]]
        sides = (slice(None), self._mirrored)[: 1 + bool(self._layout.mirror)]
        for order, joints in product(orders, sides):
            found = _copy_difference(ours[:, :people], theirs[:, ::order, joints][:, :people])
            if found is not None:
                return found
        return None

    def _shapes(self, clip: int) -> np.ndarray:
        start, frames, _ = self._places[clip]
        return self._read(start, (frames, _CHANNELS))

    def _points(self, clip: int) -> np.ndarray:
        start, frames, people = self._places[clip]
        shape = frames, people, len(self._layout.joints), self._layout.dimensions
        return self._read(start + 4 * frames * _CHANNELS, shape)

    def _read(self, start: int, shape: tuple[int, ...]) -> np.ndarray:
        self._scratch.seek(start)
        return np.frombuffer(self._scratch.read(4 * math.prod(shape)), np.float32).reshape(shape)


def _radii(points: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(frames, joints): each joint's Mahalanobis distance from the middle of its body.

    No affine map changes it. Pairs are sorted and people summed, so neither has an order.
    """
    points = _centred(points, ~np.isnan(points[..., :1]))
    spread = points.swapaxes(2, 3) @ points
    floor = 1e-4 * np.trace(spread, axis1=2, axis2=3)[..., None, None] + 1e-30
    weights = np.linalg.inv(spread + floor * np.eye(points.shape[-1]))
    radii = np.sqrt(np.einsum("...a,...a", points @ weights, points))
    pairs = radii[..., left], radii[..., right]
    radii[..., left], radii[..., right] = np.minimum(*pairs), np.maximum(*pairs)
    return radii.sum(axis=1)


def _probe_frames(length: int) -> np.ndarray:
    """Where a clip's indexed windows start. Clips are looked up at every `_HALF`th frame.

    Of two clips that overlap, one starts inside the other, so one of its first windows is met.
    The middle one tells whole copies from other takes that start in the same resting pose.
    """
    return np.array([*range(_HALF), (length - 2 * _HALF) // (2 * _HALF) * _HALF])


def _windows(shapes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    frames, half = starts[:, None] + np.arange(_HALF), _CHANNELS // 2
    return np.concatenate([shapes[frames, :half], shapes[frames + _HALF, half:]], 2).mean(axis=1)


def _overlap(ours: np.ndarray, theirs: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """The frames that two clips share, if the second starts at frame `shift` of the first."""
    ours, theirs = ours[max(shift, 0) :], theirs[max(-shift, 0) :]
    return ours[: len(theirs)], theirs[: len(ours)]


def _copy_difference(ours: np.ndarray, theirs: np.ndarray) -> float | None:
    both = ours[..., :1] + theirs[..., :1]
    seen = ~np.isnan(both)
    source, target = _centred(ours, seen), _centred(theirs, seen)
    # Least squares against the frame before, since a frame's own jitter would bias the map.
    before, flat, goal = (
        points.reshape(-1, ours.shape[-1]) for points in (source[:-1], source[1:], target[1:])
    )
    linear_map = np.linalg.lstsq(before.T @ flat, before.T @ goal, rcond=1e-6)[0]
    source = source @ linear_map
    total, lasting = _energies(source - target)
    if not seen.all():
        # A joint that comes and goes has not moved by that.
        counts = np.maximum(seen.sum(axis=0), 1)
        source, target = (np.where(seen, x, x.sum(axis=0) / counts) for x in (source, target))
    motion = _shared_motion(source, target)
    if motion <= 1e-8 * np.square(target).mean() or total > _LARGEST_JITTER * motion:
        return None
    jittered = lasting < min(_LASTING_SHARE * total, _LARGEST_DRIFT * motion)
    if jittered or total < _CLOSE * motion:
        return total / motion
    # Rounding to a step adds step² / 12, and for a joint at rest that lasts.
    # One frame shows a grid no finer than all do, and mostly settles it at a fraction of the work.
    stretch, allowed = np.linalg.norm(linear_map, 2), 1.25 * seen.mean() / 12
    for frames in (slice(1), slice(None)):
        if total >= allowed * max(_step(ours[frames]) * stretch, _step(theirs[frames])) ** 2:
            return None
    return total / motion


def _centred(points: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Each body about its own middle in each frame, with zeros for what was not seen."""
    if seen.all():
        flat = points.reshape(-1, math.prod(points.shape[2:])).astype(np.float64)
        means, repeated = _averaging(*points.shape[2:])
        return (flat - flat @ means @ repeated).reshape(points.shape)
    filled = np.where(seen, points, 0).astype(np.float64)
    shares = seen / np.maximum(seen.sum(axis=2, keepdims=True), 1)
    return (filled - shares.swapaxes(2, 3) @ filled) * seen


@cache
def _averaging(joints: int, axes: int) -> tuple[np.ndarray, np.ndarray]:
    """From a flat pose to its middle, and back. NumPy is slow along a last axis of three."""
    repeated = np.tile(np.eye(axes), joints)
    return repeated.T / joints, repeated


def _energies(difference: np.ndarray) -> tuple[float, float]:
    """The mean square, and the part of it that lasts from one frame to the next."""
    lasting = np.vdot(difference[1:], difference[:-1]) / difference[1:].size
    return float(np.vdot(difference, difference)) / difference.size, abs(float(lasting))


def _shared_motion(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.vdot(_motion(ours), _motion(theirs))) / ours.size


def _motion(series: np.ndarray) -> np.ndarray:
    return series - np.add.reduce(series) / len(series)


def _step(points: np.ndarray) -> float:
    """The grid that the values lie on, which is next to nothing if they were not rounded."""
    gaps = np.diff(np.unique(points[~np.isnan(points)]))
    return float(gaps.min()) if len(gaps) else math.inf
