"""The peers of `step`: MMAction2's ST-GCN, and a plain one for hosts that lack it."""

import sys
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor, nn

from trainables.graph import Skeleton, adjacency
from trainables.network import Architecture


def mmaction_models() -> ModuleType:
    # The wheel lacks a part of this package, which the ST-GCN does not use.
    sys.modules["mmaction.models.localizers"] = ModuleType("localizers")
    import_module("mmaction.utils").register_all_modules()
    return import_module("mmaction.models")


def mmaction_network(classes: int) -> nn.Module:
    """With its defaults, which are the paper's size. It reads clips as `PlainNetwork` does."""
    models = mmaction_models()
    backbone = models.STGCN({"layout": "nturgb+d", "mode": "stgcn_spatial"})
    return nn.Sequential(backbone, models.GCNHead(classes, in_channels=256))


class PlainBlock(nn.Module):
    graph: Tensor

    def __init__(self, graph: Tensor, inputs: int, outputs: int, stride: int, kernel: int) -> None:
        super().__init__()
        self.register_buffer("graph", graph)
        self.importance = nn.Parameter(torch.ones_like(graph))
        self.spatial = nn.Conv2d(inputs, len(graph) * outputs, 1)
        self.temporal = nn.Sequential(
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, (kernel, 1), (stride, 1), (kernel // 2, 0)),
            nn.BatchNorm2d(outputs),
        )
        self.residual = (
            nn.Identity()
            if inputs == outputs and stride == 1
            else nn.Sequential(nn.Conv2d(inputs, outputs, 1, (stride, 1)), nn.BatchNorm2d(outputs))
        )

    def forward(self, hidden: Tensor) -> Tensor:
        partitions = self.spatial(hidden).unflatten(1, (len(self.graph), -1))
        mixed = torch.einsum("nkctv,kwv->nctw", partitions, self.graph * self.importance)
        return (self.temporal(mixed.contiguous()) + self.residual(hidden)).relu_()


class PlainNetwork(nn.Module):
    """ST-GCN as Yan et al. describe it, on clips of (batch, people, frames, joints, axes)."""

    def __init__(self, skeleton: Skeleton, size: Architecture, classes: int) -> None:
        super().__init__()
        graph = torch.from_numpy(adjacency(skeleton, 1)).float()
        inputs = (skeleton.dimensions, *size.widths[:-1])
        shapes = zip(inputs, size.widths, size.strides, strict=True)
        self.norm = nn.BatchNorm1d(skeleton.joints * skeleton.dimensions)
        self.blocks = nn.Sequential(*(PlainBlock(graph, *shape, size.kernel) for shape in shapes))
        self.head = nn.Linear(size.widths[-1], classes)

    def forward(self, clips: Tensor) -> Tensor:
        bodies = self.norm(clips.flatten(0, 2).flatten(1)).view(-1, *clips.shape[2:])
        hidden = self.blocks(bodies.permute(0, 3, 1, 2).contiguous())
        return self.head(hidden.mean(dim=(2, 3)).unflatten(0, clips.shape[:2]).mean(dim=1))
