"""A training step as a CUDA graph.

A small network's step is hundreds of kernels, each shorter than its launch from Python. A graph
launches them all at once.
"""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

Number = float | Tensor
Step = Callable[[Tensor, Sequence[Number]], Tensor]
"""Trains on a batch of rows, with numbers such as the learning rate, and gives the loss."""


class CapturedStep:
    """Runs a step once from Python, and from then on replays the kernels that it launched.

    So the step must do the same work every time: only its tensors and random draws may change.
    """

    def __init__(
        self, step: Step, batch: Tensor, numbers: Sequence[float], generator: torch.Generator
    ) -> None:
        self._batch = batch.clone()
        self._numbers = [torch.full((), float(n), device=batch.device) for n in numbers]
        stream = _capture_stream(batch.device)
        stream.wait_stream(torch.cuda.current_stream())
        # This first step also tunes and compiles the kernels, which a capture may not do.
        with torch.cuda.stream(stream):
            self.first_loss = step(self._batch, self._numbers)
        self._graph = torch.cuda.CUDAGraph()
        self._graph.register_generator_state(generator)
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._loss = step(self._batch, self._numbers)
        self._finished = torch.cuda.Event()

    def takes(self, numbers: Sequence[float]) -> bool:
        """With more or fewer numbers, the step does other work."""
        return len(numbers) == len(self._numbers)

    def replay(self, batch: Tensor, numbers: Sequence[float]) -> Tensor:
        """The loss, which the next replay overwrites."""
        self._batch.copy_(batch)
        for place, number in zip(self._numbers, numbers, strict=True):
            place.fill_(number)
        self._graph.replay()
        # The host stays one step ahead of the GPU and no more, so that it can keep a deadline.
        self._finished.synchronize()
        self._finished.record()
        return self._loss


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """One for the process, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)
