"""The convolution over time, computed directly or as matrix products in a Fourier basis."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from trainables.backbones.products import product

# The Fourier form moves more memory for each product, so it must save at least this factor.
# The direct form's backward pass is slower than its forward one, so training needs less.
_LEAST_SAVING, _LEAST_SAVING_IN_TRAINING = 1.25, 1.0
# Transforming the weights is bound by memory: it costs as much as this many rows of input.
_WEIGHT_ROWS = 60


class TemporalConvolution(nn.Conv2d):
    """From and to (frames, batch, nodes, channels)."""

    def __init__(self, channels: int, kernel: int, stride: int, depthwise: bool) -> None:
        super().__init__(
            channels,
            channels,
            kernel_size=(kernel, 1),
            stride=(stride, 1),
            padding=(kernel // 2, 0),
            groups=channels if depthwise else 1,
            bias=False,
        )

    def forward(self, hidden: Tensor) -> Tensor:
        rows = hidden.flatten(1, 2)
        convolved = self.in_fourier_basis(rows) if self.fourier_wins(rows) else self.directly(rows)
        return convolved.unflatten(1, hidden.shape[1:3])

    def fourier_wins(self, rows: Tensor) -> bool:
        """Whether it takes fewer multiplications. A GPU has fast kernels of its own."""
        if self.groups > 1 or not rows.is_cpu:
            return False
        frames, count, channels = rows.shape
        kernel, outputs = self.kernel_size[0], -(-frames // self.stride[0])
        products = 1.5 * (frames + kernel // 2)
        fourier = products * (count * (frames + channels + outputs) + _WEIGHT_ROWS * channels)
        least = _LEAST_SAVING_IN_TRAINING if rows.requires_grad else _LEAST_SAVING
        return least * fourier < count * outputs * kernel * channels

    def directly(self, rows: Tensor) -> Tensor:
        return super().forward(rows[None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(0)

    def in_fourier_basis(self, rows: Tensor) -> Tensor:
        frames, count, channels = rows.shape
        of_frames, of_taps, to_frames = _bases(frames, self.kernel_size[0], rows.dtype)
        spectrum = product(of_frames, rows.flatten(1)).view(-1, count, channels)
        taps = self.weight.permute(2, 3, 1, 0).reshape(-1, channels**2)
        mixed = product(spectrum, product(of_taps, taps).view(-1, channels, channels))
        return product(to_frames[:: self.stride[0]], mixed.flatten(1)).view(-1, count, channels)


@cache
@torch.inference_mode(False)
def _bases(frames: int, kernel: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """(products, frames), (products, taps) and (frames, products).

    At each frequency the input's a + ib is multiplied by the kernel's c + id in Gauss's three
    real products: (a + b)c, a(d - c) and b(c + d). The period leaves room for the padding.
    """
    period = frames + kernel // 2
    products = []
    for frequency in range(period // 2 + 1):
        angle = 2 * np.pi * frequency / period
        times, taps = angle * np.arange(frames), angle * (np.arange(kernel) - kernel // 2)
        a, b, c, d = np.cos(times), -np.sin(times), np.cos(taps), np.sin(taps)
        if 2 * frequency % period == 0:
            products.append((a, c, a / period))
        else:
            products += [
                (a + b, c, 2 * (a + b) / period),
                (a, d - c, 2 * b / period),
                (b, c + d, -2 * a / period),
            ]
    of_frames, of_taps, to_frames = (
        torch.tensor(np.array(rows), dtype=dtype) for rows in zip(*products, strict=True)
    )
    return of_frames, of_taps, to_frames.T.contiguous()
