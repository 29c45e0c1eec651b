"""A training step as a CUDA graph.

A small network's step is hundreds of kernels, each shorter than its launch from Python. A graph
launches them all at once.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from torch import Tensor

Number = float | Tensor
Step = Callable[[Tensor, Sequence[Number]], Tensor]
"""Trains on a batch of rows, with numbers such as the learning rate, and gives the loss."""


class CapturedStep:
    """Runs a step once from Python, and from then on replays the kernels that it launched.

    So the step must do the same work every time: only its tensors and random draws may change.
    """

    def __init__(self, step: Step, batch: Tensor, numbers: Sequence[float]) -> None:
        self._batch = batch.clone()
        self._numbers = [torch.full((), float(n), device=batch.device) for n in numbers]
        self._step: Callable[[], Tensor] = partial(step, self._batch, self._numbers)
        self._graph, self._finished = torch.cuda.CUDAGraph(), torch.cuda.Event()
        self._stream = _capture_stream(batch.device)
        self._stream.wait_stream(torch.cuda.current_stream())
        # This first step also tunes and compiles the kernels, which a capture may not do.
        with torch.cuda.stream(self._stream):
            self.first_loss = self._step()

    def capture(self, generator: torch.Generator) -> bool:
        """Whether it worked. It may lack memory, or meet a kernel that cannot be captured."""
        try:
            self._graph.register_generator_state(generator)
            # `graph` leaves its stream set when a capture fails.
            with (
                torch.cuda.stream(self._stream),
                torch.cuda.graph(self._graph, None, self._stream, "thread_local"),
            ):
                self._loss = self._step()
        except RuntimeError as error:
            warnings.warn(f"Training goes on without a CUDA graph: {error}", stacklevel=2)
            return False
        finally:
            del self._step  # It holds the training, whose memory would wait for a collection.
        return True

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
