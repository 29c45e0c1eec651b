from dataclasses import replace

import torch
from bodies import SMALL, skeleton

from trainables.backbones.catalog import build_network


def test_each_clip_and_channel_has_a_graph_of_its_own_once_the_refinement_has_grown():
    block = build_network(skeleton(), replace(SMALL, backbone="ctrgcn"), 3).graph_layers()[0]
    hidden = torch.randn(7, 2, 5, 8)
    assert not block.channel_graphs(hidden).any()
    block.refinement_scale.data.fill_(1)
    graphs = block.channel_graphs(hidden)
    assert graphs.shape == (2, 5, 5, 8)
    assert not torch.allclose(graphs[0], graphs[1])
    assert not torch.allclose(graphs[..., 0], graphs[..., 1])


def test_the_temporal_branches_reach_over_different_spans():
    block = build_network(skeleton(), replace(SMALL, backbone="ctrgcn"), 3).graph_layers()[0]
    temporal = block.temporal.eval()
    temporal.narrow_norm.bias.data.fill_(100)
    still, nudged = torch.zeros(2, 9, 1, 1, 8)
    nudged[4, 0, 0] = torch.linalg.solve(temporal.narrow.weight.data, torch.ones(8))
    changed = (temporal(nudged) - temporal(still)).abs()[:, 0, 0, ::2] > 1e-4
    frames = [branch.nonzero().flatten().tolist() for branch in changed.T]
    assert frames == [[3, 4, 5], [2, 4, 6], [3, 4, 5], [4]]
