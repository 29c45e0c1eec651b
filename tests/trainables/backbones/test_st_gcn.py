from dataclasses import replace

import pytest
import torch
from bodies import SMALL, skeleton
from torch.nn import functional

from search_spaces.loader import load_spec
from trainables.augmentation import mirror
from trainables.backbones.catalog import build_network
from trainables.network import Architecture
from trainables.scoring import score


def clips(people, dimensions=3, frames=8):
    return torch.randn(
        4, frames, people, 5, dimensions, generator=torch.Generator().manual_seed(0)
    )


def test_the_mask_can_only_scale_the_edges_that_exist():
    block = build_network(skeleton(2), replace(SMALL, graph="mask"), 3).blocks[0]
    block.edges.data.fill_(1)
    assert torch.equal(block.graph(), 2 * block.fixed)


@pytest.mark.parametrize("number", [0, 1])
def test_a_block_is_equation_3_written_channels_first(number):
    block = build_network(skeleton(2), SMALL, 3).blocks[number].double().eval()
    block.edges.data.normal_()
    hidden = torch.randn(7, 2, 10, 8, dtype=torch.double)
    weights = block.spatial.weight.unflatten(1, (3, 8))
    spatial = torch.einsum("kuv,tbvc,okc->botu", block.fixed + block.edges, hidden, weights)
    scale = (1 + block.spatial_norm.eps) ** -0.5
    temporal = functional.conv2d(
        (spatial * scale).relu(), block.temporal.weight, stride=(block.stride, 1), padding=(1, 0)
    )
    expected = scale * temporal.permute(2, 0, 3, 1) + block.residual(hidden[:: block.stride])
    torch.testing.assert_close(block(hidden), expected.relu())


@pytest.mark.parametrize("pooling", ["mean", "joints", "time", "halves"])
def test_an_absent_person_is_not_pooled(pooling):
    network = build_network(skeleton(2), replace(SMALL, pooling=pooling), 3)
    hidden, alone = torch.rand(4, 1, 10, 12), torch.tensor([[True, False]])
    changed = torch.cat([hidden[:, :, :5], 9 * hidden[:, :, 5:]], dim=2)
    torch.testing.assert_close(network.pool(hidden, alone), network.pool(changed, alone))


def test_the_largest_size_is_the_papers():
    size = load_spec("auto").network.sizes["paper"]
    shape = Architecture(
        widths=tuple(size.widths), strides=tuple(size.strides), frames=size.frames
    )
    network = build_network(skeleton(2), shape, 120)
    assert network(clips(2, frames=64)).shape == (4, 120)
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(3.1e6, rel=0.03)


@pytest.mark.parametrize("people", [1, 2])
@pytest.mark.parametrize("face_forward", [False, True])
def test_the_mirror_iam_scores_a_reflected_clip_as_the_clip(people, face_forward):
    def change(graph):
        shape = replace(SMALL, graph=graph, face_forward=face_forward)
        network, both = build_network(skeleton(people), shape, 3), clips(people)
        for block in network.blocks:
            block.edges.data.normal_()
        plain, reflected = (score(network, c) for c in (both, mirror(both, skeleton())))
        return abs(plain.features - reflected.features).max()

    assert change("mirror") < 1e-4 < change("iam")


def test_the_first_persons_focus_pools_no_one_else():
    network = build_network(skeleton(2), replace(SMALL, focus="first"), 3)
    hidden = torch.rand(4, 1, 10, 12)
    pooled = network.pool(hidden, torch.tensor([[True, True]]))
    torch.testing.assert_close(pooled, hidden[:, :, :5].mean(dim=(0, 2)))
