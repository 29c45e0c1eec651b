"""The work that a model does. It is counted and not timed, so no machine's load changes it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

# On a CPU, writing one value takes about as long as this many operations of a matrix product,
# and the eigenvectors of a small n x n matrix as long as this many times n³.
_WRITE_OPERATIONS, _EIGENVECTOR_OPERATIONS = 55, 200


def operations(work: Callable[[], object]) -> int:
    """The floating-point operations of the products in `work`, and its other work as so many."""
    work()  # What it sets up once is no part of it.
    with _Counter() as counter:
        work()
    return counter.total


class _Counter(TorchDispatchMode):
    """By the formulas of `FlopCounterMode`, which would import the compiler, in over a second."""

    def __init__(self) -> None:
        super().__init__()
        self.total = 0
        self._formulas = flop_registry | {torch.ops.aten._linalg_eigh: _eigenvectors}
        if hasattr(torch.ops.mkldnn, "_linear_pointwise"):
            self._formulas[torch.ops.mkldnn._linear_pointwise] = _linear

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        formula, kwargs = self._formulas.get(func.overloadpacket), kwargs or {}
        if not formula:
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        result = func(*args, **kwargs)
        if formula:
            self.total += formula(*args, **kwargs, out_val=result)
        if isinstance(result, Tensor) and not func.is_view:
            self.total += _WRITE_OPERATIONS * result.numel()
        return result


def _eigenvectors(matrices: Tensor, *_: Any, **__: Any) -> int:
    return _EIGENVECTOR_OPERATIONS * matrices.numel() * matrices.shape[-1]


def _linear(inputs: Tensor, weight: Tensor, *_: Any, **__: Any) -> int:
    return 2 * inputs.numel() * len(weight)
