import math

import pytest
import torch
from bodies import SMALL, skeleton

from trainables.backbones.catalog import build_network
from trainables.objectives.ms2l import (
    Ms2l,
    Pretext,
    contrastive_loss,
    jigsaw_loss,
    motion_loss,
    shuffle_thirds,
)


def test_motion_is_equation_4_over_real_people():
    hidden = torch.zeros(1, 2, 2, 1, 2)
    predicted = torch.tensor([[[1.0, 2], [50, 50]], [[3, 4], [50, 50]]]).view(hidden.shape)
    loss = motion_loss(predicted, hidden, torch.tensor([[True, False]]))
    assert loss == (1 + 4 + 9 + 16) / 4


def test_jigsaw_is_equation_5():
    chances = torch.tensor([[0.5, 0.1, 0.1, 0.1, 0.1, 0.1], [0.15, 0.25, 0.15, 0.15, 0.15, 0.15]])
    bits = jigsaw_loss(chances.log(), torch.tensor([0, 1])) / math.log(2)
    assert bits == pytest.approx((1 + 2) / 2)


@pytest.mark.parametrize("temperature", [1.0, 0.2])
def test_contrastive_is_equation_6(temperature):
    views = torch.randn(3, 4, 6, generator=torch.Generator().manual_seed(0))
    means, total = views.mean(dim=0), 0.0
    for view in views:
        for clip, z in enumerate(view):
            terms = [math.exp(z @ m / (z.norm() * m.norm()) / temperature) for m in means]
            total -= math.log(terms[clip] / sum(terms))
    assert contrastive_loss(views, temperature) == pytest.approx(total / 12, rel=1e-5)


def test_thirds_are_reordered_and_the_rest_stays():
    clips = torch.arange(7).view(1, 7, 1, 1, 1)
    shuffled = shuffle_thirds(clips, torch.tensor([[2, 0, 1]]))
    assert shuffled.flatten().tolist() == [4, 5, 0, 1, 2, 3, 6]


def test_the_loss_is_the_weighted_sum_of_the_three():
    network, clips = build_network(skeleton(2), SMALL, 2), torch.randn(6, 8, 2, 5, 3)
    pretext = Pretext(network, Ms2l())

    def loss(motion, jigsaw, contrastive):
        weights = {"jigsaw_weight": jigsaw, "contrastive_weight": contrastive}
        pretext.settings = Ms2l(motion_weight=motion, **weights)
        return pretext(network, [clips] * 3, torch.Generator().manual_seed(1))[1].item()

    parts = loss(1, 0, 0), loss(0, 1, 0), loss(0, 0, 1)
    assert min(parts) > 0
    assert loss(2, 3, 5) == pytest.approx(2 * parts[0] + 3 * parts[1] + 5 * parts[2], rel=1e-5)
