"""The first layer of the built-in backbones."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.graph import Skeleton, parents
from trainables.network import Architecture, Stream


class Stem(nn.Module):
    """Derives the input streams from clips, and embeds them with each joint's identity."""

    parents: Tensor

    def __init__(self, skeleton: Skeleton, architecture: Architecture) -> None:
        super().__init__()
        self.streams = architecture.streams
        self.center = skeleton.center
        self.frames_per_token = architecture.frames_per_token
        channels = len(self.streams) * skeleton.dimensions
        width = architecture.widths[0]
        self.register_buffer("parents", torch.from_numpy(parents(skeleton)), persistent=False)
        # Both people share these statistics, so that a rarely seen second one is scaled sanely.
        self.norm = nn.BatchNorm1d(skeleton.joints * channels, eps=1e-4)
        self.embed = nn.Linear(channels * self.frames_per_token, width)
        self.identity = nn.Parameter(0.3 * torch.randn(skeleton.joints, width))

    def forward(self, clips: Tensor) -> Tensor:
        batch, frames, people, joints, _ = clips.shape
        bones = clips - clips[:, :, :, self.parents]
        inputs = torch.cat([self._stream(name, clips, bones) for name in self.streams], dim=-1)
        inputs = self.norm(inputs.view(batch * frames * people, -1))
        tokens = inputs.view(
            batch, -1, self.frames_per_token, people, joints, inputs.shape[1] // joints
        )
        hidden = self.embed(tokens.permute(1, 0, 3, 4, 2, 5).flatten(4))
        return (hidden + self.identity.to(hidden.dtype)).relu().flatten(2, 3)

    def _stream(self, name: Stream, clips: Tensor, bones: Tensor) -> Tensor:
        match name:
            case "joint":
                return clips
            case "pose":
                return clips - clips[:, :, :, self.center, None]
            case "bone":
                return bones
            case "direction":
                return functional.normalize(bones, dim=-1, eps=1e-3)
            case "velocity":
                return clips.diff(dim=1, append=clips[:, -1:])
            case "bone_velocity":
                return bones.diff(dim=1, append=bones[:, -1:])
