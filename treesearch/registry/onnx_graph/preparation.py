"""`model.preprocessing.prepare` for one clip of any length, in operators that ONNX has."""

import numpy as np
import torch
from torch import Tensor

from treesearch.data.layout import Layout
from treesearch.model.preprocessing import BONE_LENGTH, FARTHEST, SIZING_STEP, upright


def prepared(clip: Tensor, layout: Layout, frames: int) -> Tensor:
    """From (any frames, people, joints, axes) to (frames, people, joints, dimensions)."""
    points = clip[..., : layout.dimensions]
    seen = clip.isfinite().all(dim=3)
    if "confidence" in layout.axes:
        seen = seen & (clip[..., -1] > 0)
    seen = seen & (seen & (points != 0).any(dim=3)).any(dim=2, keepdim=True)
    points = _resampled(torch.where(seen[..., None], points, 0), seen, frames)
    turn = torch.from_numpy(upright(np.eye(layout.dimensions, dtype=np.float32), layout.up))
    return (_normalized(points, seen.any(dim=0), layout) @ turn).half().float()


def _resampled(points: Tensor, seen: Tensor, frames: int) -> Tensor:
    """Between the first and last frames with somebody in them, and with the gaps filled."""
    numbers, end = torch.arange(points.shape[0]), points.shape[0] - 1
    occupied = seen.flatten(1).any(dim=1)
    first, last = torch.where(occupied, numbers, end).amin(0), (occupied * numbers).amax(0)
    times = torch.arange(frames) * ((last - first).double() / (frames - 1)).float()
    wanted = (first + torch.cat([times.long(), times.long() + 1])).minimum(last).view(-1, 1, 1)

    # For each wanted frame and joint, the nearest frames on either side in which it was seen.
    numbers = numbers.view(-1, 1, 1)
    before = torch.where(seen & (numbers <= wanted[:, None]), numbers, -1).amax(dim=1)
    after = torch.where(seen & (numbers >= wanted[:, None]), numbers, last + 1).amin(dim=1)
    before = torch.where(before < 0, after, before).minimum(last)
    after = torch.where(after > last, before, after)
    earlier, later = (
        points.gather(0, index[..., None].expand(-1, -1, -1, points.shape[3]))
        for index in (before, after)
    )
    shares = (wanted - before) / (after - before).clamp(min=1)
    earlier, later = (earlier + (later - earlier) * shares[..., None]).split(frames)
    return earlier + (later - earlier) * (times - times.floor()).view(-1, 1, 1, 1)


def _normalized(points: Tensor, seen: Tensor, layout: Layout) -> Tensor:
    """`seen` is (people, joints): in any frame."""
    starts, ends = torch.tensor(layout.bones, dtype=torch.long).view(-1, 2).T
    some = points[::SIZING_STEP]
    lengths = (some[:, :, starts] - some[:, :, ends]).square().sum(dim=3).sqrt()
    medians = lengths.sort(dim=0).values[len(some) // 2]
    size = _mean_where(medians.flatten(), (seen[:, starts] & seen[:, ends]).flatten(), 0)

    seen, present = seen[None, :, :, None], seen.any(dim=1).view(1, -1, 1, 1)
    points = torch.where(seen, points, _mean_where(points, seen, 2))
    origin = _mean_where(points[:1, :, layout.center, None], present, 1)
    points = (points - origin) * (BONE_LENGTH / torch.where(size > 0, size, 1))
    return (points * present).clamp(-FARTHEST, FARTHEST)


def _mean_where(values: Tensor, counted: Tensor, dim: int) -> Tensor:
    count = counted.float().sum(dim, keepdim=True).clamp(min=1)
    return (values * counted).sum(dim, keepdim=True) / count
