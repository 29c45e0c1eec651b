"""What can be shown of the GPU's path without a GPU."""

from dataclasses import replace

import pytest
import torch
from bodies import SMALL, skeleton, toy_clips, toy_job
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from trainables.acceleration import compile_blocks
from trainables.backbones.catalog import build_network
from trainables.cuda_graph import CapturedStep
from trainables.network import SourceBody
from trainables.objectives import objective
from trainables.objectives.ms2l import Ms2l
from trainables.training import Training, to_device

# These read a value on the host, make a tensor of the host's data, or have a shape set by data.
WAITING = {"_local_scalar_dense", "lift_fresh", "nonzero", "masked_select", "bincount", "equal"}
BODY = SourceBody(skeleton=skeleton(2), joints=((0, 1),) * 5)
JOBS = {
    "plain": toy_job(60),
    "MS²L": toy_job(60, replace(SMALL, pooling="halves"), {"ms2l": Ms2l()}),
    "CTR-GCN": toy_job(60, replace(SMALL, backbone="ctrgcn"), {"balanced": True}),
    "mirror": toy_job(60, replace(SMALL, graph="mirror", face_forward=True, pooling="joints")),
    "source body": toy_job(
        60,
        replace(SMALL, source_body=BODY, focus="difference", pooling="time"),
        groups=((0,), (1,)),
    ),
}


class Waits(TorchDispatchMode):
    """Lists the operations at which the host would wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        indices = args[1] if name in ("index", "index_put", "index_put_") else ()
        if name in WAITING or any(i is not None and i.dtype == torch.bool for i in indices):
            self.found.append(name)
        return operation(*args, **kwargs or {})


class Launches(TorchDispatchMode):
    """Lists all that a CUDA graph would freeze: each operation, its shapes and its constants."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        frozen = [getattr(x, "shape", x) for x in leaves if not isinstance(x, torch.Generator)]
        self.found.append((operation, frozen))
        return operation(*args, **kwargs or {})


class CheckedStep(CapturedStep):
    """Runs every step from Python, on tensors as a graph does, and keeps what it launched."""

    def __init__(self, step, batch, numbers):
        self._step, self._numbers, self.launches = step, numbers, []
        self.first_loss = self.replay(batch, numbers)

    def capture(self, generator):
        return True

    def replay(self, batch, numbers):
        tensors = [torch.tensor(float(number)) for number in numbers]
        with Launches() as launches:
            loss = self._step(batch, tensors)
        self.launches.append(launches.found)
        return loss


def begin(job):
    clips = toy_clips(2)
    return Training(job, clips, to_device(clips, torch.device("cpu")))


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_the_host_waits_only_for_the_loss_at_the_end_of_many_steps(job):
    training = begin(job)
    training.advance(0)
    with Waits() as waits:
        training.advance(0.1)
    assert training.curve[-1].steps == 6
    assert waits.found == ["_local_scalar_dense"]


def with_and_without_checks(job, monkeypatch):
    plain = begin(job)
    monkeypatch.setattr("trainables.training.can_capture", lambda network: True)
    monkeypatch.setattr("trainables.training.CapturedStep", CheckedStep)
    trainings = plain, begin(job)
    for training in trainings:
        training.advance(0.12)
    return trainings


def test_a_step_that_cannot_be_captured_goes_on_from_python(monkeypatch):
    monkeypatch.setattr(CheckedStep, "capture", lambda self, generator: False)
    plain, fallen_back = with_and_without_checks(JOBS["MS²L"], monkeypatch)
    assert fallen_back._captured is None
    assert fallen_back.curve[-1].train_loss == pytest.approx(plain.curve[-1].train_loss, rel=1e-3)


@pytest.mark.parametrize(
    "job", [*JOBS.values(), toy_job(60, recipe={"ms2l": Ms2l(fade_share=0.05)})]
)
def test_steps_differ_only_in_their_tensors_as_a_cuda_graph_needs(job, monkeypatch):
    plain, checked = with_and_without_checks(job, monkeypatch)
    _, captured, *replayed = checked._captured.launches
    assert replayed and all(launches == captured for launches in replayed)
    assert checked.curve[-1].train_loss == pytest.approx(plain.curve[-1].train_loss, rel=1e-3)


def test_it_learns_in_half_precision(monkeypatch):
    monkeypatch.setattr(
        objective, "half_precision", lambda _: torch.autocast("cpu", torch.bfloat16)
    )
    training = begin(JOBS["MS²L"])
    training.advance(1.0)
    training.validate()
    assert training.curve[-1].val_accuracy > 0.8


def test_a_backward_pass_that_cannot_be_compiled_runs_uncompiled():
    def failing(graph, inputs):
        raise RuntimeError("There is no C compiler.")

    network = build_network(skeleton(), replace(SMALL, widths=(6,), strides=(1,)), 2)
    backend = aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(graph), bw_compiler=failing
    )
    with torch._dynamo.config.patch(suppress_errors=False):
        compile_blocks(network, backend)
        network(torch.randn(4, 8, 1, 5, 3)).sum().backward()
    assert network.graph_layers()[0].edges.grad.any()


def test_networks_of_one_size_share_their_compiled_blocks():
    graphs = []

    def counting(graph, inputs):
        graphs.append(graph)
        return graph.forward

    clips = torch.randn(4, 8, 1, 5, 3)
    other = replace(SMALL, streams=("bone",), pooling="time")
    with torch._dynamo.config.patch(suppress_errors=False):
        for shape, outputs in ((SMALL, 4), (SMALL, 2), (other, 4)):
            network = build_network(skeleton(), shape, outputs)
            expected = network(clips)
            compile_blocks(network, counting)
            torch.testing.assert_close(network(clips), expected)
            assert len(graphs) == len(SMALL.widths)
