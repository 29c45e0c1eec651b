"""What every backbone must do."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from bodies import SMALL, skeleton, toy_clips, toy_job

from search_spaces.spec import STREAMS
from trainables.backbones.catalog import BUILT_IN, build_network
from trainables.backbones.custom import trust
from trainables.objectives.ms2l import Ms2l
from trainables.scoring import score
from trainables.training import Training, to_device

OWN = "own_backbones:Recurrent"
CLIPS = toy_clips()


@pytest.fixture(params=[*BUILT_IN, OWN])
def shape(request):
    trust(OWN)
    return replace(SMALL, backbone=request.param)


def clips(people=1, dimensions=3):
    return torch.randn(4, 8, people, 5, dimensions, generator=torch.Generator().manual_seed(0))


def begin(job, start=None):
    return Training(job, CLIPS, to_device(CLIPS, torch.device("cpu")), start)


def train(job, start=None):
    training = begin(job, start)
    training.advance(1.0)
    training.validate()
    return training.result()


@pytest.mark.parametrize(
    ("people", "dimensions", "pooling"),
    [(1, 2, "mean"), (1, 3, "joints"), (2, 2, "time"), (2, 3, "halves")],
)
def test_every_parameter_gets_a_gradient(shape, people, dimensions, pooling):
    shape = replace(shape, streams=STREAMS, pooling=pooling, frames_per_token=2, widths=(6, 9))
    network = build_network(skeleton(people, dimensions), shape, 3)
    for parameter in network.parameters():
        parameter.data += 0.1
    logits = network(clips(people, dimensions))
    torch.nn.functional.cross_entropy(logits, torch.tensor([0, 1, 2, 0])).backward()
    assert logits.shape == (4, 3)
    used = {n: p for n, p in network.named_parameters() if "old_head" not in n}
    assert [name for name, p in used.items() if not p.grad.abs().sum() > 0] == []


def test_a_clip_scores_alone_as_it_does_in_a_batch(shape):
    network = build_network(skeleton(2), shape, 3)
    together, alone = score(network, clips(2)), score(network, clips(2)[:1])
    assert together.features.shape == (4, network.head.in_features)
    np.testing.assert_allclose(alone.logits, together.logits[:1], atol=1e-5)


@pytest.mark.parametrize("ms2l", [None, Ms2l()], ids=["labels", "with MS²L"])
def test_it_learns(shape, ms2l):
    assert train(toy_job(60, shape, {"ms2l": ms2l})).curve[-1].val_accuracy > 0.9


def test_a_restored_training_ends_exactly_as_an_unbroken_one(shape):
    job = toy_job(10, shape, {"ms2l": Ms2l()})
    first, second = begin(job), begin(job)
    first.advance(0.45)
    second.restore(first.checkpoint())
    before = torch.get_rng_state()
    second.advance(1.0)
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    np.testing.assert_equal(second.result().weights, train(job).weights)


def test_a_node_starts_as_its_encoder_and_keeps_the_blocks_that_they_share(shape):
    encoder = begin(toy_job(5, shape))
    encoder.advance(1.0)
    start, shared = encoder.result(), shape.depth - 1
    fields = {"start": start.key, "shared_blocks": shared, "freeze_statistics": True}
    node = begin(toy_job(5, shape, groups=((1,), (3,)), **fields), start)
    expected = start.scores.logits[:, [1, 3]]
    np.testing.assert_allclose(node.result().scores.logits, expected, atol=1e-5)
    node.advance(1.0)
    trunk = node.network.trunk_length(shared)
    layers = zip(node.network.layers(), encoder.network.layers(), strict=True)
    same = [all(map(torch.equal, a.parameters(), b.parameters(), strict=True)) for a, b in layers]
    assert same == [True] * trunk + [False]


def test_learned_graphs_start_as_the_skeleton_and_can_link_people(shape):
    network = build_network(skeleton(2), shape, 3)
    network(clips(2)).square().sum().backward()
    assert len(network.graph_layers()) == (0 if shape.is_custom else shape.depth)
    for layer in network.graph_layers():
        assert layer.edges.shape == (3, 10, 10)
        assert torch.equal(layer.graph(), layer.fixed)
        one_way, other_way = layer.edges.grad[:, :5, 5:], layer.edges.grad[:, 5:, :5]
        assert one_way.abs().min() > 0 and not torch.allclose(one_way, other_way.mT)
