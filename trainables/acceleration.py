"""Settings that make a training step faster on its device."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Any

import torch

from trainables.network import Network

# Clips times the numbers in a layer. A shorter training would end before compiling had paid.
_LEAST_COMPILED_WORK = 10**11
# Blocks differ in shape, in being frozen and in the views of MS²L, but not from node to node.
_MOST_COMPILED_FORMS = 128


def accelerate(network: Network, clips: int) -> None:
    """For a training that will draw so many `clips` in all."""
    if network.device.type == "cuda":
        torch.backends.cudnn.benchmark = True
        # Scoring is in full precision, so that a model predicts on a CPU as it did here.
        torch.backends.cudnn.allow_tf32 = False
        work = clips * network.architecture.layer_values(network.skeleton)
        if work >= _LEAST_COMPILED_WORK and find_spec("triton"):
            compile_blocks(network)


def can_capture(network: Network) -> bool:
    """A user's module may branch or draw numbers in Python, which a CUDA graph would freeze."""
    return network.device.type == "cuda" and not network.architecture.is_custom


def compile_blocks(network: Network, backend: str | Callable[..., Any] = "inductor") -> None:
    """The stem and the head are left out, so that every encoder and node of a size shares code."""
    torch._dynamo.config.recompile_limit = _MOST_COMPILED_FORMS
    # A machine without a C compiler then trains uncompiled.
    torch._dynamo.config.suppress_errors = True
    # Otherwise the backward pass is compiled at its first use, where errors are not suppressed.
    torch._functorch.config.force_non_lazy_backward_lowering = True
    for block in network.hidden_layers():
        block.compile(dynamic=False, backend=backend)


def uncompiled(device: torch.device) -> AbstractContextManager[object]:
    """For scoring, whose batches come in any size."""
    return torch.compiler.set_stance("force_eager") if device.type == "cuda" else nullcontext()


def half_precision(device: torch.device) -> AbstractContextManager[object]:
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda", torch.bfloat16) if native else nullcontext()
