"""ST-GCN (Yan et al., 2018) with the interaction adjacency matrix (Ruan et al., 2023).

Clips are (batch, frames, people, joints, axes), zero where a person is absent. Inside the
network everything is channels-last: (batch, frames, nodes, channels), nodes = people x joints.

Unlike the original, a linear stem embeds several input streams and each joint's identity, and
the fixed graph is normalised before the learned matrix is added, since a signed matrix can make
degrees negative.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.graph import Skeleton, adjacency, parents

GraphMode = Literal["iam", "mirror", "mask", "off"]
Pooling = Literal["mean", "joints", "time", "halves"]
Stream = Literal["joint", "pose", "bone", "direction", "velocity", "bone_velocity"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Architecture:
    widths: tuple[int, ...]
    """Output channels of each block."""
    strides: tuple[int, ...]
    frames: int
    frames_per_token: int = 1
    """Consecutive frames that the stem joins into one step of time."""
    kernel: int = 9
    depthwise: bool = False
    """Convolve each channel over time alone, at a small part of the cost."""
    streams: tuple[Stream, ...] = ("joint",)
    graph: GraphMode = "iam"
    """`iam` adds a learned matrix; `mirror` also pairs a lone person with their reflection;
    `mask` is ST-GCN's learned scaling of the fixed edges; `off` is the fixed graph."""
    pooling: Pooling = "mean"
    """`mean` is ST-GCN's. `joints` adds the strongest joint, `time` the strongest moment, and
    `halves` keeps the clip's two halves apart. Voters that differ here make different errors."""
    face_forward: bool = False
    """Turn 3D clips about the vertical, so that the camera's position does not matter."""

    def people(self, skeleton: Skeleton) -> int:
        return 2 if self.graph == "mirror" else skeleton.people


class Stem(nn.Module):
    """Derives the input streams and embeds them."""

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
        hidden = self.embed(tokens.permute(0, 1, 3, 4, 2, 5).flatten(4))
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


class Block(nn.Module):
    """A graph convolution (equation 3), a temporal convolution and a residual."""

    fixed: Tensor

    def __init__(
        self, fixed: Tensor, inputs: int, outputs: int, stride: int, architecture: Architecture
    ) -> None:
        super().__init__()
        self.stride = stride
        self.masked = architecture.graph == "mask"
        self.register_buffer("fixed", fixed, persistent=False)
        self.edges = nn.Parameter(torch.zeros_like(fixed), architecture.graph != "off")
        self.spatial = nn.Linear(len(fixed) * inputs, outputs, bias=False)
        self.spatial_norm = nn.BatchNorm1d(outputs)
        self.temporal = nn.Conv2d(
            outputs,
            outputs,
            kernel_size=(architecture.kernel, 1),
            stride=(stride, 1),
            padding=(architecture.kernel // 2, 0),
            groups=outputs if architecture.depthwise else 1,
            bias=False,
        )
        self.temporal_norm = nn.BatchNorm1d(outputs)
        self.residual = (
            nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)
        )

    def graph(self) -> Tensor:
        """(partitions, to, from). It equals the fixed graph until `edges` leaves zero."""
        return self.fixed + (self.fixed * self.edges if self.masked else self.edges)

    def forward(self, hidden: Tensor) -> Tensor:
        batch, frames, nodes, _ = hidden.shape
        # With rows ordered (node, partition), the product is already the linear layer's input.
        graph = self.graph().transpose(0, 1).reshape(1, -1, nodes)
        mixed = torch.bmm(graph.expand(batch * frames, -1, -1), hidden.flatten(0, 1))
        spatial = self.spatial_norm(self.spatial(mixed.view(batch * frames * nodes, -1))).relu_()
        image = spatial.view(batch, frames, nodes, -1).permute(0, 3, 1, 2)
        temporal = self.temporal(image).permute(0, 2, 3, 1)
        normed = self.temporal_norm(temporal.flatten(0, 2)).view(temporal.shape)
        return (normed + self.residual(hidden[:, :: self.stride])).relu_()


class Network(nn.Module):
    """A classifier of clips into `outputs` groups of classes."""

    def __init__(self, skeleton: Skeleton, architecture: Architecture, outputs: int) -> None:
        super().__init__()
        self.skeleton = skeleton
        self.architecture = architecture
        fixed = torch.from_numpy(adjacency(skeleton, architecture.people(skeleton))).float()
        widths = architecture.widths
        shapes = zip((widths[0], *widths[:-1]), widths, architecture.strides, strict=True)
        self.stem = Stem(skeleton, architecture)
        self.blocks = nn.ModuleList(Block(fixed, *shape, architecture) for shape in shapes)
        self.head = nn.Linear(widths[-1] * (1 if architecture.pooling == "mean" else 2), outputs)

    def graph_blocks(self) -> list[Block]:
        return [block for block in self.blocks if isinstance(block, Block)]

    def layers(self) -> list[nn.Module]:
        return [self.stem, *self.blocks]

    def trunk_length(self, shared_blocks: int) -> int:
        """How many of `layers()` a node shares. The stem goes with the first block."""
        return shared_blocks + 1 if shared_blocks else 0

    def encode(self, hidden: Tensor, first_layer: int = 0) -> Tensor:
        for layer in self.layers()[first_layer:]:
            hidden = layer(hidden)
        return hidden

    def pool(self, hidden: Tensor, people: Tensor) -> Tensor:
        """(batch, features), from the (batch, people) who are present alone."""
        bodies = hidden.unflatten(2, (people.shape[1], -1))
        shares = people / people.sum(dim=1, keepdim=True).clamp(min=1)
        moments = (bodies.mean(dim=3) * shares[:, None, :, None]).sum(dim=2)
        match self.architecture.pooling:
            case "mean":
                return moments.mean(dim=1)
            case "joints":
                joints = bodies.mean(dim=1) * people[:, :, None, None]
                return torch.cat([moments.mean(dim=1), joints.amax(dim=(1, 2))], dim=1)
            case "time":
                return torch.cat([moments.mean(dim=1), moments.amax(dim=1)], dim=1)
            case "halves":
                return functional.adaptive_avg_pool1d(moments.transpose(1, 2), 2).flatten(1)

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.pool(self.encode(clips), present(clips)))


def present(clips: Tensor) -> Tensor:
    """(batch, people): who is in each clip."""
    return clips.abs().amax(dim=(1, 3, 4)) > 0
