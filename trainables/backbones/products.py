"""Matrix products, by the library that is faster on this CPU.

PyTorch hands them to MKL, which uses AVX-512 only on Intel's CPUs. On others oneDNN, which
PyTorch also carries, is about twice as fast.
"""

from typing import Any

import torch
from torch import Tensor

# A call to oneDNN costs more than MKL takes for fewer multiplications than this.
_FEWEST_MULTIPLICATIONS = 2 * 10**6


def onednn_wins() -> bool:
    """Whether MKL is slow here, and oneDNN's private operator gives the right product."""
    try:
        slow = (
            torch.backends.mkl.is_available()
            and torch.backends.cpu.get_cpu_capability() == "AVX512"
            and "Intel" not in torch.cpu.get_capabilities().get("cpu_name", "Intel")
        )
        left, right = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(3, 4)
        return slow and torch.equal(_multiplied(left, right), left @ right)
    except (AttributeError, RuntimeError, TypeError):
        return False


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, of two matrices or two equal stacks of them."""
    size = left.shape[-2] * left.shape[-1] * right.shape[-1]
    if (
        _USE_ONEDNN
        and size >= _FEWEST_MULTIPLICATIONS
        and left.is_cpu
        and left.dtype == torch.float32
        and not torch.compiler.is_exporting()
    ):
        return OneDnnProduct.apply(left, right)
    return left @ right


class OneDnnProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        wanted = ctx.needs_input_grad
        ctx.save_for_backward(left if wanted[1] else None, right if wanted[0] else None)
        return _multiplied(left, right)

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, Tensor | None]:
        left, right = ctx.saved_tensors
        return (
            None if right is None else _multiplied(slopes, right.mT),
            None if left is None else _multiplied(left.mT, slopes),
        )


def _multiplied(left: Tensor, right: Tensor) -> Tensor:
    if left.ndim == 3:
        stack = left.new_empty(len(left), left.shape[1], right.shape[2])
        for one, other, place in zip(left, right, stack, strict=True):
            place.copy_(_multiplied(one, other))
        return stack
    # oneDNN copies a left side that is transposed, so the smaller side goes there.
    if not left.is_contiguous() and right.numel() < left.numel():
        return _multiplied(right.T, left.T).T
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")


_USE_ONEDNN = onednn_wins()
