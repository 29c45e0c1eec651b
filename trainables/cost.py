"""The work that a model does. It is counted and not timed, so no machine's load changes it."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

# On a CPU, writing one value takes about as long as this many operations of a matrix product,
# and the eigenvectors of a small n x n matrix as long as this many times n³.
_WRITE_OPERATIONS, _EIGENVECTOR_OPERATIONS = 55, 200


class _Writes(TorchDispatchMode):
    values = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not func.is_view:
            self.values += result.numel()
        return result


def operations(work: Callable[[], object]) -> int:
    """The floating-point operations of the products in `work`, and its other work as so many."""
    uncounted: dict[Any, Callable[..., int]] = {torch.ops.aten._linalg_eigh: _eigenvectors}
    if hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        uncounted[torch.ops.mkldnn._linear_pointwise] = _linear
    work()  # What it sets up once is no part of it.
    with _Writes() as writes, FlopCounterMode(display=False, custom_mapping=uncounted) as products:
        work()
    return products.get_total_flops() + _WRITE_OPERATIONS * writes.values


def _eigenvectors(matrices: torch.Size, *_: Any, **__: Any) -> int:
    return _EIGENVECTOR_OPERATIONS * matrices.numel() * matrices[-1]


def _linear(inputs: torch.Size, weight: torch.Size, *_: Any, **__: Any) -> int:
    return 2 * inputs.numel() * weight[0]
