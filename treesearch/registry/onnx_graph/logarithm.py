"""The ridge model's matrix logarithm from products alone, since ONNX has no eigenvectors."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

# The sum runs over t = 2^k for these k. The first holds for eigenvalues up to 2^32, and after the
# last, exp(-t) is nothing.
_POWERS = range(-32, 5)


def logarithms_by_products(stacks: Sequence[Tensor]) -> list[Tensor]:
    """log(I + RᵀR) of each matrix R in some equal stacks, to about 1e-6.

    It is Rᵀ f(RRᵀ) R, where f(x) = log(1 + x) / x is the integral of exp(-t) g(t) over log t, and
    g(t) = (1 - exp(-tx)) / x. The trapezoidal rule is all but exact there, and doubling t takes
    two products: g(2t) = 2g - gxg.
    """
    stacks = [rows.double() for rows in stacks]
    grams = torch.stack([rows @ rows.mT for rows in stacks])
    term = 2.0 ** _POWERS[0] * torch.eye(grams.shape[-1], dtype=grams.dtype)
    total = term  # The terms before the first add up to this.
    for power in _POWERS:
        total = total + math.exp(-(2.0**power)) * term
        term = term + term - term @ grams @ term
    pairs = zip(stacks, math.log(2) * total, strict=True)
    return [(rows.mT @ own @ rows).float() for rows, own in pairs]
