"""Muon (Jordan et al., 2024) for the blocks' weight matrices, and AdamW for the rest.

In the few hundred steps that a small budget buys, Muon reaches a clearly lower validation loss
than AdamW alone. PyTorch's own Muon takes no convolutions and works in bfloat16, which many CPUs
only emulate.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from trainables.cuda_graph import Number
from trainables.network import Network

_MOMENTUM = 0.9
_ADAMW_RATE_SHARE = 0.3
_ADAMW_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}
# The quintic of Muon's Newton-Schulz iteration.
_QUINTIC = (3.4445, -4.775, 2.0315)
# Its five iterations run on the small Gram matrix, which is made anew for each round, since
# rounding errors in it grow twelvefold an iteration.
_ROUNDS = (2, 3)


class Optimizer:
    def __init__(self, model: nn.Module, network: Network, weight_decay: float) -> None:
        """Trains all of `model` that needs a gradient; `network` is a part of it."""
        self._weight_decay = weight_decay
        edges = [p for p in network.edge_parameters() if p.requires_grad]
        self._matrices: list[Tensor] = [
            p
            for layer in network.hidden_layers()
            for name, p in layer.named_parameters()
            if p.requires_grad and name.endswith("weight") and p.ndim > 1 and p.shape[1] > 1
        ]
        taken = {id(p) for p in (*edges, *self._matrices)}
        rest = [p for p in model.parameters() if p.requires_grad and id(p) not in taken]
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        self._by_shape: dict[torch.Size, list[int]] = {}
        for number, matrix in enumerate(self._matrices):
            self._by_shape.setdefault(matrix.shape, []).append(number)
        self._rest, self._edges = rest, edges
        # By the parameter's place in `rest + edges`, as `torch.optim.AdamW` would keep them.
        self._moments: dict[int, dict[str, Tensor]] = {
            number: {
                "step": torch.zeros((), device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
            for number, parameter in enumerate([*rest, *edges])
        }

    @torch.no_grad()
    def step(self, rate: Number, edge_factor: Number) -> None:
        self._adamw(self._rest, 0, rate * _ADAMW_RATE_SHARE)
        self._adamw(self._edges, len(self._rest), rate * _ADAMW_RATE_SHARE * edge_factor)
        for alike in self._by_shape.values():
            # A user's module may hold layers that it does not run, such as its old head.
            if used := [number for number in alike if self._matrices[number].grad is not None]:
                matrices = [self._matrices[number] for number in used]
                self._muon(matrices, [self._momenta[number] for number in used], rate)

    def _adamw(self, parameters: Sequence[Tensor], first: int, rate: Number) -> None:
        """By PyTorch's function: its class imports the compiler, a third of a worker's start."""
        used = {n: p for n, p in enumerate(parameters, first) if p.grad is not None}
        adamw(
            params=list(used.values()),
            grads=[p.grad for p in used.values() if p.grad is not None],
            exp_avgs=[self._moments[n]["exp_avg"] for n in used],
            exp_avg_sqs=[self._moments[n]["exp_avg_sq"] for n in used],
            max_exp_avg_sqs=[],
            state_steps=[self._moments[n]["step"] for n in used],
            lr=rate,
            weight_decay=self._weight_decay,
            fused=True,
            **_ADAMW_DEFAULTS,
        )

    def _muon(self, matrices: list[Tensor], momenta: list[Tensor], rate: Number) -> None:
        """Matrices of one shape go together, since a GPU pays for each launch."""
        gradients = [matrix.grad for matrix in matrices if matrix.grad is not None]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        ahead = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
        updates = orthogonalized(ahead.flatten(2)).contiguous()
        scale = max(1.0, updates.shape[1] / updates.shape[2]) ** 0.5
        torch._foreach_mul_(matrices, 1 - rate * self._weight_decay)
        if isinstance(rate, Tensor):  # `alpha` takes no tensor.
            updates, rate = updates * rate, 1.0
        torch._foreach_sub_(matrices, updates.view(ahead.shape).unbind(), alpha=rate * scale)

    def state_dict(self) -> dict[str, Any]:
        return {"adamw": {"state": self._moments}, "momenta": self._momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._moments |= state["adamw"]["state"]
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)


def orthogonalized(matrices: Tensor) -> Tensor:
    """(count, rows, columns) `matrices` with every singular value brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalized(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for iterations in _ROUNDS:
        gram = torch.bmm(matrices, matrices.mT)
        factor = product = _factor(gram)
        for _ in range(iterations - 1):
            gram = factor.bmm(gram).bmm(factor)
            factor = _factor(gram)
            product = factor.bmm(product)
        matrices = product.bmm(matrices)
    return matrices


def _factor(gram: Tensor) -> Tensor:
    """What one iteration multiplies a matrix by."""
    linear, cubic, quintic = _QUINTIC
    factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
    factor.diagonal(dim1=1, dim2=2).add_(linear)
    return factor
