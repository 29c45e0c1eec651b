"""Runs trained networks on stored clips. The search and the registered model both score here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trainables.augmentation import fixed_views
from trainables.network import Network, present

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
def score(
    network: Network,
    clips: Tensor,
    branches: Sequence[tuple[Network, int]] = (),
    rows: Tensor | None = None,
) -> list[Scores]:
    """Score `clips`, or those `rows`, with `network` and each (branch, shared blocks) of it.

    The blocks that a branch shares with `network` are run once.
    """
    members = [network, *(branch for branch, _ in branches)]
    for member in members:
        # Walking through the layers would be a tenth of the time that one clip takes.
        if member.training:
            member.eval()
    rows = torch.arange(len(clips)) if rows is None else rows
    values = network.architecture.layer_values(network.skeleton)
    size, batches = max(2, _BATCH_VALUES.get(network.device.type, 0) // values), None
    while batches is None:
        try:
            batches = [_features(network, clips[some], branches) for some in rows.split(size)]
        except torch.OutOfMemoryError:
            if not (size := size // 2):
                raise
    features = [torch.cat(parts) for parts in zip(*batches, strict=True)]
    return [
        Scores(member.head(pooled).cpu().numpy(), pooled.cpu().numpy())
        for member, pooled in zip(members, features, strict=True)
    ]


def _features(
    network: Network, clips: Tensor, branches: Sequence[tuple[Network, int]]
) -> list[Tensor]:
    views = fixed_views(clips, network.skeleton, network.architecture)
    hidden, outputs = torch.cat(views), {}
    people = present(hidden)
    for number, layer in enumerate(network.layers()):
        for place, (branch, shared_blocks) in enumerate(branches, 1):
            if branch.trunk_length(shared_blocks) == number:
                outputs[place] = branch.pool(branch.encode(hidden, number), people)
        hidden = layer(hidden)
    outputs[0] = network.pool(hidden, people)
    return [outputs[place].unflatten(0, (len(views), -1)).mean(dim=0) for place in sorted(outputs)]
