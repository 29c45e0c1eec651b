"""What the built-in backbones share: a stem, blocks that each learn a graph, and the pooling.

Between layers time leads and channels come last: (frames, batch, nodes, channels), with nodes =
people x joints. Mixing frames, nodes or channels is then a matrix product that needs no copy.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.backbones.stem import Stem
from trainables.graph import Skeleton, adjacency
from trainables.network import Architecture, GraphLayer, Network

BlockType = Callable[[Tensor, int, int, int, Architecture], GraphLayer]
"""Takes the fixed graph, the input and output channels, and the stride in time."""


class GraphNetwork(Network):
    def __init__(
        self, block: BlockType, skeleton: Skeleton, architecture: Architecture, outputs: int
    ) -> None:
        super().__init__(skeleton, architecture)
        fixed = torch.from_numpy(adjacency(self.skeleton, architecture.people(skeleton))).float()
        widths = architecture.widths
        shapes = zip((widths[0], *widths[:-1]), widths, architecture.strides, strict=True)
        self.nodes, self.channels = fixed.shape[-1], widths[-1]
        self.stem = Stem(self.skeleton, architecture)
        self.blocks = nn.ModuleList(block(fixed, *shape, architecture) for shape in shapes)
        self.head = nn.Linear(widths[-1] * (1 if architecture.pooling == "mean" else 2), outputs)

    def layers(self) -> list[nn.Module]:
        return [self.stem, *self.blocks]

    def hidden_layers(self) -> list[nn.Module]:
        return list(self.blocks)

    def pool(self, hidden: Tensor, people: Tensor) -> Tensor:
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

    def start_from(self, weights: Mapping[str, Tensor], outputs: list[int] | None) -> None:
        weights, joints = dict(weights), self.skeleton.joints
        for name in [name for name in weights if name.endswith("edges")]:
            if self.architecture.graph == "off":
                del weights[name]
            elif weights[name].shape[-1] != self.nodes:
                # With another number of people, each takes the first person's own edges.
                people = torch.eye(self.nodes // joints)[None]
                weights[name] = torch.kron(people, weights[name][:, :joints, :joints].contiguous())
        super().start_from(weights, outputs)
