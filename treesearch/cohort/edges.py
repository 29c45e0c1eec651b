"""Which edges of the graph carry the difference between the groups: the paper's figure 6."""

from collections.abc import Sequence
from functools import partial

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
    joint's features are no longer its own. A backbone that learns no graph gives zeros.
    """
    signs = torch.tensor((2 * labels - 1) / np.bincount(labels, minlength=2)[labels])
    body, architecture = networks[0].skeleton, networks[0].architecture
    nodes = architecture.people(body) * body.joints
    total = torch.zeros(nodes, nodes)
    for network in networks:
        view = fixed_views(torch.from_numpy(windows), network.skeleton, network.architecture)[0]
        for layer in network.eval().graph_layers()[:1]:
            total = total + layer.edge_effects(partial(_gap, network, view, signs)).sum(dim=0)
    carried = total.abs().numpy()
    return carried / max(float(carried.max()), 1e-12)


def _gap(network: Network, view: torch.Tensor, signs: torch.Tensor) -> torch.Tensor:
    logits = network(view)
    return (logits[:, 1] - logits[:, 0]) @ signs.float()
