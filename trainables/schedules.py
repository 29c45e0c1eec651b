"""Learning rates and loss weights as functions of progress, which runs from 0 to 1."""

import math
from dataclasses import dataclass
from typing import Literal

RampShape = Literal["linear", "cosine", "quadratic"]

_RISE_SHARE = 0.1


@dataclass(frozen=True, slots=True, kw_only=True)
class IamWarmup:
    """When the IAM's learned edges may leave the skeleton. They always start at zero."""

    frozen_share: float = 0.0
    ramp_share: float = 0.0
    ramp_shape: RampShape = "linear"
    rate_factor: float = 1.0

    def factor(self, progress: float) -> float:
        """The edges' learning rate, as a multiple of the rest of the network's."""
        if progress < self.frozen_share:
            return 0.0
        if progress >= self.frozen_share + self.ramp_share:
            return self.rate_factor
        ramp = (progress - self.frozen_share) / self.ramp_share
        shaped = {
            "linear": ramp,
            "cosine": (1 - math.cos(math.pi * ramp)) / 2,
            "quadratic": ramp**2,
        }
        return self.rate_factor * shaped[self.ramp_shape]


def rate_factor(progress: float) -> float:
    """Up over the first tenth, then straight down to zero."""
    return min(progress / _RISE_SHARE, (1 - progress) / (1 - _RISE_SHARE))


def loss_weights(progress: float, fade_share: float) -> tuple[float, float]:
    """The weights of the labels and of MS²L: both 1, or moving from the one to the other."""
    if not fade_share:
        return 1.0, 1.0
    labels = min(progress / fade_share, 1.0)
    return labels, 1 - labels
