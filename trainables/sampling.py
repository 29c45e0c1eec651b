"""Which clips a training sees, and how often, so that rare classes are not lost."""

import math

import numpy as np
import torch
from torch import Tensor

# Up to this ratio between the commonest class and the rarest, plain shuffling learns both.
_BALANCED_RATIO = 3


def is_imbalanced(labels: np.ndarray) -> bool:
    counts = np.unique(labels[labels >= 0], return_counts=True)[1]
    return len(counts) > 1 and bool(counts.max() > _BALANCED_RATIO * counts.min())


def balancing_weights(labels: np.ndarray) -> np.ndarray:
    """How often to draw each clip, in proportion, for every class to be drawn equally often."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return 1 / counts[classes]


def epoch_order(clips: Tensor, weights: Tensor | None, generator: torch.Generator) -> Tensor:
    """As many draws as there are `clips`: each clip once, or as often as its weight says."""
    count, device = len(clips), clips.device
    shuffle = torch.randperm(count, generator=generator, device=device)
    if weights is None:
        return clips[shuffle]
    # Systematic resampling: a clip is drawn within one of the number of times that is its due.
    bounds = weights[shuffle].cumsum(0)
    spots = torch.randperm(count, generator=generator, device=device).to(bounds.dtype) + 0.5
    return clips[shuffle[torch.searchsorted(bounds, spots * bounds[-1] / count)]]


def stratified_sample(labels: np.ndarray, about: int) -> np.ndarray:
    """The places of about so many `labels`, in the classes' proportions and with none left out."""
    stride = max(1, math.ceil(len(labels) / about))
    classes = [np.flatnonzero(labels == label)[::stride] for label in np.unique(labels)]
    return np.sort(np.concatenate(classes)) if classes else np.empty(0, int)
