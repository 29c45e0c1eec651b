"""Muon (Jordan et al., 2024) for the blocks' weight matrices, and AdamW for the rest.

In the few hundred steps that a small budget buys, Muon reaches a clearly lower validation loss
than AdamW alone. PyTorch's own Muon takes no convolutions and works in bfloat16, which many CPUs
only emulate.
"""

from typing import Any

import torch
from torch import Tensor, nn

from trainables.network import Network

_MOMENTUM = 0.9
_ADAMW_RATE_SHARE = 0.3
# The quintic of Muon's Newton-Schulz iteration.
_QUINTIC = (3.4445, -4.775, 2.0315)


class Optimizer:
    def __init__(self, model: nn.Module, network: Network, weight_decay: float) -> None:
        """Trains all of `model` that needs a gradient; `network` is a part of it."""
        self._weight_decay = weight_decay
        in_blocks = {n: p for n, p in network.blocks.named_parameters() if p.requires_grad}
        edges = [p for name, p in in_blocks.items() if name.endswith("edges")]
        self._matrices = [
            p
            for name, p in in_blocks.items()
            if name.endswith("weight") and p.ndim > 1 and p.shape[1] > 1
        ]
        taken = {id(p) for p in (*edges, *self._matrices)}
        rest = [p for p in model.parameters() if p.requires_grad and id(p) not in taken]
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        self._adamw = torch.optim.AdamW(
            [{"params": rest}, {"params": edges}], weight_decay=weight_decay, fused=True
        )

    @torch.no_grad()
    def step(self, rate: float, edge_factor: float) -> None:
        for group, factor in zip(self._adamw.param_groups, (1.0, edge_factor), strict=True):
            group["lr"] = rate * _ADAMW_RATE_SHARE * factor
        self._adamw.step()
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            update = orthogonalized(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1))
            scale = max(1.0, update.shape[0] / update.shape[1]) ** 0.5
            matrix.mul_(1 - rate * self._weight_decay)
            matrix.sub_(update.reshape(matrix.shape), alpha=rate * scale)

    def state_dict(self) -> dict[str, Any]:
        return {"adamw": self._adamw.state_dict(), "momenta": self._momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adamw.load_state_dict(state["adamw"])
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)


def orthogonalized(matrix: Tensor) -> Tensor:
    """`matrix` with every singular value brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix
