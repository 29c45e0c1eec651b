"""Runs trained networks on stored clips. The search and the registered model both score here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trainables.augmentation import fixed_views
from trainables.network import Network

# A batch holds about this many numbers a layer and view. That keeps it in a CPU's cache, and on
# a GPU it takes less memory than a training step.
_BATCH_VALUES = {"cpu": 200_000, "cuda": 8_000_000}


@dataclass(frozen=True, slots=True)
class Scores:
    logits: np.ndarray
    """(clips, outputs)"""
    features: np.ndarray
    """(clips, features): the input of the network's last layer."""


@torch.inference_mode()
def score(network: Network, clips: Tensor, rows: Tensor | None = None) -> Scores:
    """Score `clips`, or those `rows` of them. They go to the network's device in batches."""
    # Walking through the layers would be a tenth of the time that one clip takes.
    if network.training:
        network.eval()
    rows = torch.arange(len(clips)) if rows is None else rows
    values = network.architecture.layer_values(network.skeleton)
    size, batches = max(2, _BATCH_VALUES.get(network.device.type, 0) // values), None
    while batches is None:
        try:
            with _full_precision(network.device):
                batches = [mean_features(network, clips[some]) for some in rows.split(size)]
        except torch.OutOfMemoryError:
            if not (size := size // 2):
                raise
    features = torch.cat(batches)
    return Scores(network.head(features).cpu().numpy(), features.cpu().numpy())


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """By default a GPU convolves in TF32, and would not predict as a CPU does."""
    if device.type != "cuda" or not torch.backends.cudnn.allow_tf32:
        yield
        return
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = True


def mean_features(network: Network, clips: Tensor) -> Tensor:
    """(clips, features): the mean over the fixed views of stored clips."""
    views = fixed_views(clips.to(network.device), network.skeleton, network.architecture)
    return network.features(torch.cat(views)).unflatten(0, (len(views), -1)).mean(dim=0)
