"""The work that a model does, counted in operations so that no machine's load changes it."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode


def operations(work: Callable[[], object]) -> int:
    """The floating-point operations of the products and decompositions in `work`."""
    uncounted: dict[Any, Callable[..., int]] = {torch.ops.aten._linalg_eigh: _eigenvectors}
    if hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        uncounted[torch.ops.mkldnn._linear_pointwise] = _linear
    with FlopCounterMode(display=False, custom_mapping=uncounted) as counter:
        work()
    return max(counter.get_total_flops(), 1)


def _eigenvectors(matrices: torch.Size, *_: Any, **__: Any) -> int:
    return 9 * matrices.numel() * matrices[-1]


def _linear(inputs: torch.Size, weight: torch.Size, *_: Any, **__: Any) -> int:
    return 2 * inputs.numel() * weight[0]
