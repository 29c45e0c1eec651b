"""Which edges of the graph carry the difference between the groups: the paper's figure 6."""

from collections.abc import Sequence

import numpy as np
import torch

from trainables.augmentation import fixed_views
from trainables.network import Network


def edge_contributions(
    networks: Sequence[Network], windows: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """[to, from], as shares of the largest: each edge's weight in the first block, times what
    it does to the gap between the groups' mean scores.

    A weight alone shows what training moved, which is mostly noise. After the first block, a
    joint's features are no longer its own.
    """
    signs = torch.tensor((2 * labels - 1) / np.bincount(labels, minlength=2)[labels])
    total = torch.zeros(())
    for network in networks:
        block = network.eval().graph_blocks()[0]
        view = fixed_views(torch.from_numpy(windows), network.skeleton, network.architecture)[0]
        block.fixed = block.fixed.clone().requires_grad_()
        logits = network(view)
        [slopes] = torch.autograd.grad((logits[:, 1] - logits[:, 0]) @ signs.float(), block.fixed)
        total = total + (slopes * block.graph()).detach().sum(dim=0)
    carried = total.abs().numpy()
    return carried / max(float(carried.max()), 1e-12)
