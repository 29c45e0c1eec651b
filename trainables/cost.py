"""The work that a model does. It is counted and not timed, so no machine's load changes it."""

import math
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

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
    """`FlopCounterMode` would import the compiler and Triton, at a cost of seconds."""

    total = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with self:
            if (result := func.decompose(*args, **kwargs or {})) is not NotImplemented:
                return result
        result = func(*args, **kwargs or {})
        self.total += _arithmetic(func.overloadpacket.__name__, args, result)
        if isinstance(result, Tensor) and not func.is_view:
            self.total += _WRITE_OPERATIONS * result.numel()
        return result


def _arithmetic(operator: str, args: Any, result: Any) -> int:
    match operator:
        case "mm" | "bmm" | "_linear_pointwise":
            return 2 * result.numel() * args[0].shape[-1]
        case "addmm" | "baddbmm":
            return 2 * result.numel() * args[1].shape[-1]
        case "convolution":
            return 2 * result.numel() * math.prod(args[1].shape[1:])
        case "_linalg_eigh":
            return _EIGENVECTOR_OPERATIONS * args[0].numel() * args[0].shape[-1]
    return 0
