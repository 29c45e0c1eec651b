"""From cleaned clips of any length and unit to one array that networks can read."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch

from trainables.graph import Skeleton
from treesearch.data.layout import Layout

STORED_FRAMES = 64
_BATCH_CLIPS = 32
# A body is scaled to a mean bone of this length, which makes it about 2 tall.
BONE_LENGTH = 0.25
# Further out is a tracker's fault, and could overflow float16.
FARTHEST = 100.0
# Bones are measured in one of so many frames.
SIZING_STEP = 8


def skeleton_of(layout: Layout, people: int) -> Skeleton:
    return Skeleton(
        joints=len(layout.joints),
        bones=layout.bones,
        mirror=layout.mirror,
        center=layout.center,
        dimensions=layout.dimensions,
        people=people,
    )


def prepare(
    clips: Iterable[np.ndarray], count: int, layout: Layout, people: int, frames: int
) -> np.ndarray:
    """float16 (count, frames, people, joints, dimensions), with y up and absent people zero.

    Gaps are filled, time is resampled, and the people's position and size are taken out. Each
    clip is treated alone, so nothing passes from one split to another.
    """
    shape = (frames, people, len(layout.joints), layout.dimensions)
    prepared = np.empty((count, *shape), np.float16)
    remaining = iter(clips)
    for first in range(0, count, _BATCH_CLIPS):
        batch = np.full((min(_BATCH_CLIPS, count - first), *shape), np.nan, np.float32)
        for row, clip in enumerate(islice(remaining, len(batch))):
            points = clip[:, :people, :, : layout.dimensions]
            batch[row, :, : points.shape[1]] = _resampled(_gaps_filled(points), frames)
        finished = torch.from_numpy(upright(_normalized(batch, layout), layout.up))
        # NumPy converts to float16 many times more slowly.
        torch.from_numpy(prepared[first : first + len(batch)]).copy_(finished)
    return prepared


def _gaps_filled(points: np.ndarray) -> np.ndarray:
    """Draw each joint straight across the frames that lack it, and hold it at the ends."""
    missing = np.isnan(points[..., :1])
    if not missing.any():
        return points
    last = len(points) - 1
    times = np.arange(len(points)).reshape(-1, 1, 1, 1)
    before = np.maximum.accumulate(np.where(missing, -1, times))
    after = np.minimum.accumulate(np.where(missing, last + 1, times)[::-1])[::-1]
    before = np.where(before < 0, after, before).clip(max=last)
    after = np.where(after > last, before, after)
    earlier, later = (np.take_along_axis(points, index, axis=0) for index in (before, after))
    return earlier + (later - earlier) * ((times - before) / np.maximum(after - before, 1))


def _resampled(points: np.ndarray, frames: int) -> np.ndarray:
    times = np.arange(frames, dtype=np.float32) * ((len(points) - 1) / (frames - 1))
    before = times.astype(np.intp).clip(max=len(points) - 1)
    earlier, later = points[before], points[np.minimum(before + 1, len(points) - 1)]
    return earlier + (later - earlier) * (times % 1).reshape(-1, 1, 1, 1)


def _normalized(batch: np.ndarray, layout: Layout) -> np.ndarray:
    seen = ~np.isnan(batch[:, :1, :, :, :1])  # Once gaps are filled, any frame tells.
    present = seen.any(axis=3, keepdims=True)
    size = _body_size(batch, layout)
    if (seen != present).any():
        # A joint that was never seen goes to the middle of its body.
        batch = np.where(seen, batch, _mean_where(batch, seen, axis=3))
    origin = _mean_where(batch[:, :1, :, layout.center, None], present, axis=2)
    # Spread over a whole frame, since NumPy broadcasts slowly along a last axis of three.
    batch -= np.broadcast_to(origin, batch[:, :1].shape).copy()
    batch *= (BONE_LENGTH / size).reshape(-1, 1, 1, 1, 1)
    batch.swapaxes(1, 2)[~present[:, 0, :, 0, 0]] = 0
    return batch.clip(-FARTHEST, FARTHEST, out=batch)


def _body_size(batch: np.ndarray, layout: Layout) -> np.ndarray:
    """The mean over bones and people of each bone's median length."""
    ends = np.array(layout.bones, np.intp).reshape(-1, 2)
    some_frames = batch[:, ::SIZING_STEP]
    bones = some_frames[:, :, :, ends[:, 0]] - some_frames[:, :, :, ends[:, 1]]
    lengths = np.sort(np.sqrt(np.einsum("...a,...a", bones, bones)), axis=1)
    medians = lengths[:, lengths.shape[1] // 2].reshape(len(batch), -1)
    size = _mean_where(medians, ~np.isnan(medians), axis=1)[:, 0]
    return np.where(size > 0, size, np.float32(1))


def _mean_where(values: np.ndarray, counted: np.ndarray, axis: int) -> np.ndarray:
    total = np.where(counted, values, np.float32(0)).sum(axis=axis, keepdims=True)
    return total / np.maximum(counted.sum(axis=axis, keepdims=True, dtype=np.float32), 1)


def upright(batch: np.ndarray, up: str) -> np.ndarray:
    """Turn, without reflecting, until `up` is +y."""
    if up == "y":
        return batch
    order, signs = {
        "-y": ([0, 1, 2], [-1, -1, 1]),
        "z": ([0, 2, 1], [1, 1, -1]),
        "-z": ([0, 2, 1], [1, -1, 1]),
    }[up]
    axes = batch.shape[-1]
    return batch[..., order[:axes]] * np.array(signs[:axes], np.float32)
