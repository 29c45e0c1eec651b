"""A block after CTR-GCN (Chen et al., 2021): a graph for each channel and clip, and a temporal
convolution at several scales.

The graph that all channels share is the skeleton's plus the IAM, so it also links two people. To
keep a step cheap, the partitions share one refinement, where the original has one for each.
"""

import torch
from torch import Tensor, nn

from trainables.network import Architecture, GraphLayer

_RELATION_CHANNELS = 8
_DILATIONS = (1, 2)


class CtrGcnBlock(GraphLayer):
    def __init__(
        self, fixed: Tensor, inputs: int, outputs: int, stride: int, architecture: Architecture
    ) -> None:
        super().__init__(fixed, architecture.graph)
        self.stride = stride
        self.values = nn.Linear(inputs, (len(fixed) + 1) * outputs, bias=False)
        self.relations = nn.Linear(inputs, 2 * _RELATION_CHANNELS)
        self.refinement = nn.Linear(_RELATION_CHANNELS, outputs, bias=False)
        # From zero, so that training starts on the shared graph.
        self.refinement_scale = nn.Parameter(torch.zeros(()))
        self.spatial_norm = nn.BatchNorm1d(outputs)
        self.temporal = MultiScaleConvolution(outputs, architecture.kernel, stride)
        self.residual = (
            nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)
        )

    def channel_graphs(self, hidden: Tensor) -> Tensor:
        """(batch, to, from, channels): what each clip adds to the shared graph in each channel."""
        receivers, senders = self.relations(hidden.mean(dim=0)).chunk(2, dim=-1)
        pairs = (receivers[:, :, None] - senders[:, None]).tanh()
        return self.refinement(pairs * (self.refinement_scale / hidden.shape[2]))

    def forward(self, hidden: Tensor) -> Tensor:
        values = self.values(hidden).unflatten(-1, (len(self.fixed) + 1, -1))
        shared = torch.einsum("kuv,tbvkc->tbuc", self.graph(), values[..., :-1, :])
        refined = torch.einsum("buvc,tbvc->tbuc", self.channel_graphs(hidden), values[..., -1, :])
        spatial = self.spatial_norm((shared + refined).flatten(0, 2)).relu().view(shared.shape)
        return (self.temporal(spatial) + self.residual(hidden[:: self.stride])).relu()


class MultiScaleConvolution(nn.Module):
    """Four branches, each with a quarter of the channels: a convolution over time at each of two
    dilations, a maximum over three frames, and the frame alone."""

    def __init__(self, channels: int, kernel: int, stride: int) -> None:
        super().__init__()
        quarter, steps = -(-channels // 4), (stride, 1)
        self.channels = channels
        self.narrow = nn.Linear(channels, 4 * quarter, bias=False)
        self.narrow_norm = nn.BatchNorm2d(4 * quarter)
        convolutions = [
            nn.Conv2d(
                quarter, quarter, (kernel, 1), steps, (kernel // 2 * gap, 0), (gap, 1), bias=False
            )
            for gap in _DILATIONS
        ]
        self.branches = nn.ModuleList(
            [*convolutions, nn.MaxPool2d((3, 1), steps, (1, 0)), nn.MaxPool2d(1, steps)]
        )
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, hidden: Tensor) -> Tensor:
        narrowed = self.narrow_norm(self.narrow(hidden).permute(1, 3, 0, 2)).relu()
        parts = zip(self.branches, narrowed.chunk(4, dim=1), strict=True)
        joined = torch.cat([branch(part) for branch, part in parts], dim=1)
        return self.norm(joined[:, : self.channels]).permute(2, 0, 3, 1)
