from dataclasses import replace

import pytest
import torch
from bodies import SMALL, skeleton

from trainables.backbones.catalog import build_network
from trainables.backbones.temporal import TemporalConvolution


@pytest.mark.parametrize("frames", [1, 2, 7, 16, 64])
@pytest.mark.parametrize("kernel", [1, 3, 5, 9])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_the_fourier_form_gives_the_outputs_and_gradients_of_the_direct_one(
    frames, kernel, stride
):
    layer = TemporalConvolution(4, kernel, stride, depthwise=False).double()
    rows = torch.randn(frames, 6, 4, dtype=torch.double, requires_grad=True)
    direct, fast = layer.directly(rows), layer.in_fourier_basis(rows)
    torch.testing.assert_close(fast, direct)
    later = torch.randn_like(direct)
    gradients = (torch.autograd.grad(out, (rows, layer.weight), later) for out in (fast, direct))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(("people", "dimensions", "frames"), [(1, 2, 9), (1, 3, 16), (2, 3, 64)])
def test_a_network_is_the_same_on_either_path(monkeypatch, people, dimensions, frames):
    generator = torch.Generator().manual_seed(0)
    network = build_network(skeleton(people, dimensions), replace(SMALL, kernel=9), 3).double()
    clips = torch.randn(3, frames, people, 5, dimensions, generator=generator).double()

    def passes(fourier):
        monkeypatch.setattr(TemporalConvolution, "fourier_wins", lambda *_: fourier)
        logits = network(clips)
        return logits, torch.autograd.grad(logits.square().sum(), list(network.parameters()))

    torch.testing.assert_close(passes(True), passes(False))


def test_single_precision_loses_little_at_the_papers_size():
    layer, rows = TemporalConvolution(64, 9, 1, depthwise=False), torch.randn(64, 10, 64)
    torch.testing.assert_close(
        layer.in_fourier_basis(rows), layer.directly(rows), atol=1e-5, rtol=0
    )


def test_the_fourier_form_is_for_full_convolutions_of_many_rows_on_a_cpu():
    full, depthwise = (TemporalConvolution(256, 9, 1, flag) for flag in (False, True))
    rows = torch.empty(16, 800, 256)
    assert full.fourier_wins(rows)
    assert not full.fourier_wins(rows[:, :5])
    assert not full.fourier_wins(rows.to("meta"))
    assert not depthwise.fourier_wins(rows)
