"""ST-GCN (Yan et al., 2018) with the interaction adjacency matrix (Ruan et al., 2023).

Unlike the original, a linear stem embeds several input streams and each joint's identity, and
the fixed graph is normalised before the learned matrix is added, since a signed matrix can make
degrees negative.
"""

import torch
from torch import Tensor, nn

from trainables.backbones.products import product
from trainables.backbones.temporal import TemporalConvolution
from trainables.network import Architecture, GraphLayer


class StGcnBlock(GraphLayer):
    """A graph convolution (equation 3), a temporal convolution and a residual."""

    def __init__(
        self, fixed: Tensor, inputs: int, outputs: int, stride: int, architecture: Architecture
    ) -> None:
        super().__init__(fixed, architecture.graph)
        self.stride = stride
        self.spatial = nn.Linear(len(fixed) * inputs, outputs, bias=False)
        self.spatial_norm = nn.BatchNorm1d(outputs)
        self.temporal = TemporalConvolution(
            outputs, architecture.kernel, stride, architecture.depthwise
        )
        self.temporal_norm = nn.BatchNorm1d(outputs)
        self.residual = (
            nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)
        )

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
