"""Turns whole batches of stored clips into network input, at random or in fixed views."""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from trainables.graph import Skeleton, mirror_order
from trainables.network import Architecture, SourceBody, present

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
    mirror: bool = False
    """Reflect half of the clips, where a label is the same for a left-hander."""


def random_view(
    clips: Tensor,
    skeleton: Skeleton,
    architecture: Architecture,
    settings: Augmentation,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor]:
    """The view, and the clips whose people it swaps if `settings` lets it."""

    def uniform(*shape: int) -> Tensor:
        return torch.rand(len(clips), *shape, generator=generator, device=clips.device)

    length = 1 - uniform(1) * (1 - settings.shortest_crop)
    view = _crop(clips, architecture, uniform(1) * (1 - length), length)
    skeleton, swapped = architecture.body(skeleton), uniform() < 0.5 * settings.swap_people
    if settings.swap_people:
        view = swap_people(view, swapped)
    if settings.mirror or architecture.graph == "mirror":
        view = torch.where(uniform(1, 1, 1, 1) < 0.5, mirror(view, skeleton), view)
    axes = skeleton.dimensions
    angles = (2 * uniform(3) - 1) * settings.rotation
    angles[:, 1] = (2 * uniform() - 1) * settings.turn
    transform = _rotation(angles, axes)
    transform = transform * (1 + (2 * uniform(1, axes) - 1) * settings.stretch)
    return _finish(view, skeleton, architecture, transform), swapped


def fixed_views(clips: Tensor, skeleton: Skeleton, architecture: Architecture) -> list[Tensor]:
    """The views that every score is averaged over: two crops of each clip.

    The mirror IAM also sees their reflections, so it scores a left-hander as a right-hander.
    """
    skeleton, ones = architecture.body(skeleton), torch.ones(len(clips), 1, device=clips.device)
    views = [_crop(clips, architecture, start * ones, length * ones) for start, length in _CROPS]
    if architecture.graph == "mirror":
        views += [mirror(view, skeleton) for view in views]
    identity = torch.eye(skeleton.dimensions, device=clips.device)
    return list(_finish(torch.cat(views), skeleton, architecture, identity).split(len(clips)))


def swap_people(clips: Tensor, chosen: Tensor) -> Tensor:
    """Exchange the people of the `chosen` clips, where there are two."""
    if clips.shape[2] == 1:
        return clips
    swapped = chosen & present(clips).all(dim=1)
    return torch.where(swapped.view(-1, 1, 1, 1, 1), clips.flip(2), clips)


def mirror(clips: Tensor, skeleton: Skeleton) -> Tensor:
    reflected = clips[:, :, :, _sides(skeleton, clips.device)[0]]
    return torch.cat([-reflected[..., :1], reflected[..., 1:]], dim=-1)


@cache
@torch.inference_mode(False)
def _sides(skeleton: Skeleton, device: torch.device) -> tuple[Tensor, Tensor]:
    """The mirrored order, and +1 for left joints and -1 for right ones.

    They are kept, since copying them to a GPU would make every step wait for it.
    """
    signs = torch.zeros(skeleton.joints)
    for left, right in skeleton.mirror:
        signs[left], signs[right] = 1, -1
    return torch.from_numpy(mirror_order(skeleton)).to(device), signs.to(device)


@cache
@torch.inference_mode(False)
def _joint_shares(body: SourceBody, joints: int, device: torch.device) -> Tensor:
    counts = [torch.bincount(torch.tensor(group), minlength=joints) for group in body.joints]
    return functional.normalize(torch.stack(counts).float(), p=1).to(device)


def _crop(clips: Tensor, architecture: Architecture, start: Tensor, length: Tensor) -> Tensor:
    """The network's frames, on the network's body."""
    frames, last = architecture.frames, clips.shape[1] - 1
    times = (start + length * torch.linspace(0, 1, frames, device=clips.device)) * last
    before = times.long().clamp(max=last - 1)
    rows = torch.arange(len(clips), device=clips.device)[:, None]
    weights = (times - before)[:, :, None, None, None]
    view = torch.lerp(clips[rows, before].float(), clips[rows, before + 1].float(), weights)
    if not (body := architecture.source_body):
        return view
    _, _, people, joints, axes = view.shape
    more = (0, body.skeleton.dimensions - axes, 0, 0, 0, body.skeleton.people - people)
    return functional.pad(_joint_shares(body, joints, clips.device) @ view, more)


def _finish(
    clips: Tensor, skeleton: Skeleton, architecture: Architecture, transform: Tensor
) -> Tensor:
    if architecture.face_forward and skeleton.dimensions == 3:
        transform = facing(clips, skeleton) @ transform
    clips = (clips.flatten(1, 3) @ transform).view(clips.shape)
    if architecture.graph != "mirror":
        return clips
    first, last = clips[:, :, :1], clips[:, :, -1:]
    paired = present(clips).sum(dim=1).view(-1, 1, 1, 1, 1) == 2
    return torch.cat([first, torch.where(paired, last, mirror(first, skeleton))], dim=2)


def facing(clips: Tensor, skeleton: Skeleton) -> Tensor:
    """Turns a lone person's left side, or the line between two people, towards +x."""
    opening = clips[:, : math.ceil(clips.shape[1] / 4)].mean(dim=1)
    heading = _sides(skeleton, clips.device)[1] @ opening[:, 0]
    if clips.shape[2] == 2:
        between = (opening[:, 1] - opening[:, 0]).mean(dim=1)
        heading = torch.where(present(clips).all(dim=1, keepdim=True), between, heading)
    yaw = torch.atan2(heading[:, 2], heading[:, 0])
    zero = torch.zeros_like(yaw)
    return _rotation(torch.stack([zero, yaw, zero], dim=1), 3)


def _rotation(angles: Tensor, axes: int) -> Tensor:
    """Matrices for row vectors, from (batch, 3) rotation vectors. 2D turns in its plane alone."""
    if axes == 2:
        angles = functional.pad(angles[:, 2:], (2, 0))
    basis = torch.eye(3, device=angles.device)
    skew = torch.linalg.cross(angles[:, None], basis[None])
    # Rodrigues' formula: `matrix_exp` would make the host wait for a GPU.
    turns = angles.norm(dim=1)[:, None, None] / math.pi
    matrices = basis + turns.sinc() * skew + (turns / 2).sinc().square() / 2 * (skew @ skew)
    return matrices[:, :axes, :axes]
