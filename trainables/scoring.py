"""Runs trained networks on stored clips. The search and the registered model both score here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trainables.augmentation import fixed_views
from trainables.network import Network, present

# Batches hold about this many numbers a layer, which keeps them in a CPU's cache.
_CPU_BATCH_VALUES = 200_000
_GPU_BATCH_CLIPS = 256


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
    batches = [
        _features(network, clips[some], branches) for some in rows.split(_batch_size(network))
    ]
    features = [torch.cat(parts) for parts in zip(*batches, strict=True)]
    return [
        Scores(member.head(pooled).cpu().numpy(), pooled.cpu().numpy())
        for member, pooled in zip(members, features, strict=True)
    ]


def _features(
    network: Network, clips: Tensor, branches: Sequence[tuple[Network, int]]
) -> list[Tensor]:
    views = fixed_views(clips, network.skeleton, network.architecture)
    stages = [torch.cat(views)]
    for layer in network.layers():
        stages.append(layer(stages[-1]))
    outputs = [stages[-1]]
    for branch, shared_blocks in branches:
        first_own = branch.trunk_length(shared_blocks)
        outputs.append(branch.encode(stages[first_own], first_own))
    people = present(stages[0])
    return [
        network.pool(hidden, people).unflatten(0, (len(views), -1)).mean(dim=0)
        for hidden in outputs
    ]


def _batch_size(network: Network) -> int:
    if network.head.weight.is_cuda:
        return _GPU_BATCH_CLIPS
    shape = network.architecture
    nodes = shape.people(network.skeleton) * network.skeleton.joints
    values = shape.frames // shape.frames_per_token * nodes * shape.widths[0]
    return max(2, _CPU_BATCH_VALUES // values)
