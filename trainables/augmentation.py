"""Turns whole batches of stored clips into network input, at random or in fixed views."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from trainables.graph import Skeleton, mirror_order
from trainables.network import Architecture, present

# The (start, length) of each test-time crop, as shares of the clip.
_CROPS = ((0.0, 0.92), (0.08, 0.92))


@dataclass(frozen=True, slots=True, kw_only=True)
class Augmentation:
    rotation: float = 0.3
    """Radians about each level axis, either way."""
    turn: float = 0.3
    """Radians about the vertical, either way: a camera that stands elsewhere."""
    stretch: float = 0.15
    """Change of scale along each axis, either way."""
    shortest_crop: float = 0.7
    """As a share of the clip."""
    swap_people: bool = True


def random_view(
    clips: Tensor,
    skeleton: Skeleton,
    architecture: Architecture,
    settings: Augmentation,
    generator: torch.Generator,
) -> Tensor:
    def uniform(*shape: int) -> Tensor:
        return torch.rand(len(clips), *shape, generator=generator, device=clips.device)

    length = 1 - uniform(1) * (1 - settings.shortest_crop)
    view = _crop(clips, architecture.frames, uniform(1) * (1 - length), length)
    if settings.swap_people:
        view = swap_people(view, uniform() < 0.5)
    axes = skeleton.dimensions
    angles = (2 * uniform(3) - 1) * settings.rotation
    angles[:, 1] = (2 * uniform() - 1) * settings.turn
    transform = _rotation(angles, axes)
    transform = transform * (1 + (2 * uniform(1, axes) - 1) * settings.stretch)
    return _finish(view, skeleton, architecture, transform)


def fixed_views(clips: Tensor, skeleton: Skeleton, architecture: Architecture) -> list[Tensor]:
    """The views that every score is averaged over: two crops of each clip."""
    ones = torch.ones(len(clips), 1, device=clips.device)
    identity = torch.eye(skeleton.dimensions, device=clips.device)
    return [
        _finish(
            _crop(clips, architecture.frames, start * ones, length * ones),
            skeleton,
            architecture,
            identity,
        )
        for start, length in _CROPS
    ]


def swap_people(clips: Tensor, chosen: Tensor) -> Tensor:
    """Exchange the people of the `chosen` clips, where there are two."""
    if clips.shape[2] == 1:
        return clips
    swapped = chosen & present(clips).all(dim=1)
    return torch.where(swapped.view(-1, 1, 1, 1, 1), clips.flip(2), clips)


def mirror(clips: Tensor, skeleton: Skeleton) -> Tensor:
    reflected = clips[:, :, :, torch.from_numpy(mirror_order(skeleton))]
    return torch.cat([-reflected[..., :1], reflected[..., 1:]], dim=-1)


def _crop(clips: Tensor, frames: int, start: Tensor, length: Tensor) -> Tensor:
    last = clips.shape[1] - 1
    times = (start + length * torch.linspace(0, 1, frames, device=clips.device)) * last
    before = times.long().clamp(max=last - 1)
    rows = torch.arange(len(clips), device=clips.device)[:, None]
    weights = (times - before)[:, :, None, None, None]
    return torch.lerp(clips[rows, before].float(), clips[rows, before + 1].float(), weights)


def _finish(
    clips: Tensor, skeleton: Skeleton, architecture: Architecture, transform: Tensor
) -> Tensor:
    if architecture.face_forward and skeleton.dimensions == 3:
        transform = _facing(clips, skeleton) @ transform
    clips = (clips.flatten(1, 3) @ transform).view(clips.shape)
    if architecture.graph != "mirror":
        return clips
    first, last = clips[:, :, :1], clips[:, :, -1:]
    paired = present(clips).sum(dim=1).view(-1, 1, 1, 1, 1) == 2
    return torch.cat([first, torch.where(paired, last, mirror(first, skeleton))], dim=2)


def _facing(clips: Tensor, skeleton: Skeleton) -> Tensor:
    """Turns a lone person's left side, or the line between two people, towards +x."""
    opening = clips[:, : math.ceil(clips.shape[1] / 4)].mean(dim=1)
    left, right = ([pair[side] for pair in skeleton.mirror] for side in (0, 1))
    heading = (opening[:, 0, left] - opening[:, 0, right]).sum(dim=1)
    if clips.shape[2] == 2:
        between = (opening[:, 1] - opening[:, 0]).mean(dim=1)
        heading = torch.where(present(clips).all(dim=1, keepdim=True), between, heading)
    yaw = torch.atan2(heading[:, 2], heading[:, 0])
    zero = torch.zeros_like(yaw)
    return _rotation(torch.stack([zero, yaw, zero], dim=1), 3)


def _rotation(angles: Tensor, axes: int) -> Tensor:
    """Matrices for row vectors, from (batch, 3) rotation vectors. 2D turns in its plane alone."""
    if axes == 2:
        angles = angles * angles.new_tensor([0, 0, 1])
    basis = torch.eye(3, device=angles.device)
    skew = torch.linalg.cross(angles[:, None], basis[None])
    return torch.linalg.matrix_exp(skew)[:, :axes, :axes]
