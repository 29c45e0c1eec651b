"""ST-GCN (Yan et al., 2018) with the interaction adjacency matrix (Ruan et al., 2023).

Clips are (batch, frames, people, joints, axes), zero where a person is absent. Inside the
network time leads and channels come last: (frames, batch, nodes, channels), with nodes = people
x joints. Mixing frames, nodes or channels is then a matrix product that needs no copy.

Unlike the original, a linear stem embeds several input streams and each joint's identity, and
the fixed graph is normalised before the learned matrix is added, since a signed matrix can make
degrees negative.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.graph import Skeleton, adjacency, parents
from trainables.products import product
from trainables.temporal import TemporalConvolution

GraphMode = Literal["iam", "mirror", "mask", "off"]
Pooling = Literal["mean", "joints", "time", "halves"]
Stream = Literal["joint", "pose", "bone", "direction", "velocity", "bone_velocity"]
Focus = Literal["all", "first", "difference"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Borrowed:
    """The body of another dataset, on which a network was first trained."""

    skeleton: Skeleton
    joints: tuple[tuple[int, ...], ...]
    """For each of its joints, the joints of the data at hand whose mean stands for it."""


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
    focus: Focus = "all"
    """Whose features are pooled: everyone's, the first person's, or the first's less the
    second's. The last is for dominance, whose label flips when the people are swapped."""
    borrowed: Borrowed | None = None

    def body(self, skeleton: Skeleton) -> Skeleton:
        """The skeleton that the network sees, on data of `skeleton`."""
        return self.borrowed.skeleton if self.borrowed else skeleton

    def people(self, skeleton: Skeleton) -> int:
        return 2 if self.graph == "mirror" else self.body(skeleton).people

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Architecture":
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        own = _with_tuples(fields)
        if body := own["borrowed"]:
            own["borrowed"] = Borrowed(
                skeleton=Skeleton(**body["skeleton"]), joints=body["joints"]
            )
        return cls(**own)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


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
        self.temporal = TemporalConvolution(
            outputs, architecture.kernel, stride, architecture.depthwise
        )
        self.temporal_norm = nn.BatchNorm1d(outputs)
        self.residual = (
            nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)
        )

    def graph(self) -> Tensor:
        """(partitions, to, from). It equals the fixed graph until `edges` leaves zero."""
        return self.fixed + (self.fixed * self.edges if self.masked else self.edges)

    def forward(self, hidden: Tensor) -> Tensor:
        frames, batch, nodes, _ = hidden.shape
        # With rows ordered (node, partition), the product is already the linear layer's input.
        graph = self.graph().transpose(0, 1).reshape(1, -1, nodes).to(hidden.dtype)
        mixed = torch.bmm(graph.expand(batch * frames, -1, -1), hidden.flatten(0, 1))
        spatial = product(mixed.view(batch * frames * nodes, -1), self.spatial.weight.T)
        spatial = self.spatial_norm(spatial).relu_()
        temporal = self.temporal(spatial.view(frames, batch, nodes, -1))
        normed = self.temporal_norm(temporal.flatten(0, 2))
        skipped = hidden[:: self.stride] if self.stride > 1 else hidden
        return normed.add_(self.residual(skipped).flatten(0, 2)).relu_().view(temporal.shape)


class Network(nn.Module):
    """A classifier of clips into `outputs` groups of classes."""

    def __init__(self, skeleton: Skeleton, architecture: Architecture, outputs: int) -> None:
        super().__init__()
        self.skeleton = skeleton = architecture.body(skeleton)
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
        if self.architecture.focus == "all":
            return self._pool(bodies, people)
        first = self._pool(bodies[:, :, :1], people[:, :1])
        if self.architecture.focus == "first":
            return first
        return first - self._pool(bodies[:, :, 1:], people[:, 1:])

    def _pool(self, bodies: Tensor, people: Tensor) -> Tensor:
        shares = people / people.sum(dim=1, keepdim=True).clamp(min=1)
        moments = (bodies.mean(dim=3) * shares[:, :, None]).sum(dim=2).transpose(0, 1)
        match self.architecture.pooling:
            case "mean":
                return moments.mean(dim=1)
            case "joints":
                joints = bodies.mean(dim=0) * people[:, :, None, None]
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
