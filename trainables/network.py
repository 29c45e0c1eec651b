"""What every network offers to training, scoring and reports, and the settings that shape one.

Clips are (batch, frames, people, joints, axes), and zero where a person is absent.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from trainables.graph import Skeleton

DEFAULT_BACKBONE = "stgcn"
OLD_SOURCE_BODY = "borrowed"
"""The name of `Architecture.source_body` in files of format 1, and so in the keys of jobs."""

GraphMode = Literal["iam", "mirror", "mask", "off"]
Pooling = Literal["mean", "joints", "time", "halves"]
Stream = Literal["joint", "pose", "bone", "direction", "velocity", "bone_velocity"]
Focus = Literal["all", "first", "difference"]


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceBody:
    """The body of another dataset, on which a network was first trained."""

    skeleton: Skeleton
    joints: tuple[tuple[int, ...], ...]
    """For each of its joints, the joints of the data at hand whose mean stands for it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Architecture:
    backbone: str = DEFAULT_BACKBONE
    """A built-in backbone's name, or a user's `package.module:Class`."""
    revision: str = ""
    """A hash of a user's source code, so that an edit to it gives jobs new keys."""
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
    source_body: SourceBody | None = field(
        default=None, metadata={"validation_alias": OLD_SOURCE_BODY}
    )

    # With the alias above, this lets pydantic read either name from a search's journal.
    __pydantic_config__: ClassVar = {"populate_by_name": True}

    @property
    def is_custom(self) -> bool:
        return ":" in self.backbone

    @property
    def depth(self) -> int:
        """The number of blocks, of which a node may share all but the last."""
        return 1 if self.is_custom else len(self.widths)

    def body(self, skeleton: Skeleton) -> Skeleton:
        """The skeleton that the network sees, on data of `skeleton`."""
        return self.source_body.skeleton if self.source_body else skeleton

    def people(self, skeleton: Skeleton) -> int:
        return 2 if self.graph == "mirror" else self.body(skeleton).people

    def layer_values(self, skeleton: Skeleton) -> int:
        """About how many numbers one view of a clip is between two layers."""
        nodes = self.people(skeleton) * self.body(skeleton).joints
        return self.frames // self.frames_per_token * nodes * self.widths[0]

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Architecture":
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        own = _with_tuples(fields)
        if body := own.pop(OLD_SOURCE_BODY, None) or own.get("source_body"):
            skeleton = Skeleton(**body["skeleton"])
            own["source_body"] = SourceBody(skeleton=skeleton, joints=body["joints"])
        return cls(**own)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


class GraphLayer(nn.Module):
    """A layer that learns edges beside the skeleton's. Graphs are (partitions, to, from)."""

    fixed: Tensor

    def __init__(self, fixed: Tensor, mode: GraphMode) -> None:
        super().__init__()
        self.masked = mode == "mask"
        self.register_buffer("fixed", fixed, persistent=False)
        self.edges = nn.Parameter(torch.zeros_like(fixed), mode != "off")

    def graph(self) -> Tensor:
        """It equals the fixed graph until `edges` leaves zero."""
        return self.fixed + (self.fixed * self.edges if self.masked else self.edges)

    def edge_effects(self, outcome: Callable[[], Tensor]) -> Tensor:
        """Each edge's weight, times the slope of `outcome()` along that edge."""
        self.fixed = self.fixed.clone().requires_grad_()
        [slopes] = torch.autograd.grad(outcome(), self.fixed)
        self.fixed = self.fixed.detach()
        return (slopes * self.graph()).detach()


class Network(nn.Module, ABC):
    """A classifier of clips: `layers()` in turn, then `pool`, then the linear `head`."""

    head: nn.Linear
    nodes: int
    channels: int
    """The last layer gives (frames, batch, nodes, channels), with a node for each joint of each
    person, or one for the whole clip."""

    def __init__(self, skeleton: Skeleton, architecture: Architecture) -> None:
        super().__init__()
        self.skeleton = architecture.body(skeleton)
        self.architecture = architecture

    @abstractmethod
    def layers(self) -> list[nn.Module]:
        """The first takes clips. A node's network may share the first few with its encoder."""

    @abstractmethod
    def hidden_layers(self) -> list[nn.Module]:
        """Those that Muon trains, and that are compiled for a long training on a GPU."""

    @abstractmethod
    def pool(self, hidden: Tensor, people: Tensor) -> Tensor:
        """(batch, features), from the last layer's output and the (batch, people) present."""

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def graph_layers(self) -> list[GraphLayer]:
        return [module for module in self.modules() if isinstance(module, GraphLayer)]

    def edge_parameters(self) -> list[Tensor]:
        """What the IAM's warm-up applies to."""
        return [layer.edges for layer in self.graph_layers()]

    def trunk_length(self, shared_blocks: int) -> int:
        """How many of `layers()` a node shares. A stem goes with the first block."""
        return min(shared_blocks + 1, len(self.layers()) - 1) if shared_blocks else 0

    def encode(self, hidden: Tensor) -> Tensor:
        for layer in self.layers():
            hidden = layer(hidden)
        return hidden

    def features(self, clips: Tensor) -> Tensor:
        return self.pool(self.encode(clips), present(clips))

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.features(clips))

    def start_from(self, weights: Mapping[str, Tensor], outputs: list[int] | None) -> None:
        """Take another network's weights, and those `outputs` of its head, if any, as our own."""
        taken = {name: w for name, w in weights.items() if not name.startswith("head.")}
        if outputs:
            taken |= {name: weights[name][outputs] for name in weights.keys() - taken.keys()}
        self.load_state_dict(taken, strict=False)


def present(clips: Tensor) -> Tensor:
    """(batch, people): who is in each clip."""
    return clips.abs().amax(dim=(1, 3, 4)) > 0
