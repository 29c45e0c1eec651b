"""The workers that train one network together, data-parallel, over `torch.distributed`."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist

# The others wait so long for one that compiles, or that writes a checkpoint to a troubled storage.
_PATIENCE = timedelta(minutes=10)


class Peers:
    """A worker that is alone. In a group, all call the same methods in the same order."""

    rank, size = 0, 1

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the workers."""

    def greatest(self, *values: float) -> Sequence[float]:
        return values

    def of_the_first(self, data: bytes) -> bytes:
        return data

    def leave(self) -> None:
        """Those that wait for this worker then fail."""


ALONE = Peers()


class ProcessGroup(Peers):
    """Made without `init_process_group`, whose global state a failed meeting leaves broken."""

    def __init__(self, store: dist.Store, rank: int, size: int, *, nccl: bool = False) -> None:
        """Returns once all have come. With `nccl`, each needs a GPU of its own."""
        self.rank, self.size, self._store = rank, size, store
        # Times go by the CPU in any case, so that asking for them does not wait for a GPU.
        self._host: Any = dist.ProcessGroupGloo(store, rank, size, _PATIENCE)
        self._device: Any = self._host
        if nccl:  # Its own patience is as long.
            options = dist.ProcessGroupNCCL.Options()
            self._device = dist.ProcessGroupNCCL(store, rank, size, options)

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        self._device.allreduce([flat]).wait()
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view(tensor.shape))

    def greatest(self, *values: float) -> Sequence[float]:
        numbers = torch.tensor(values, dtype=torch.float64)
        self._host.allreduce([numbers], dist.ReduceOp.MAX).wait()
        return numbers.tolist()

    def of_the_first(self, data: bytes) -> bytes:
        [length] = self.greatest(0 if self.rank else len(data))
        buffer = bytearray(int(length) if self.rank else data)
        self._host.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0).wait()
        return bytes(buffer)

    def leave(self) -> None:
        if self._device is not self._host:
            self._device.abort()  # Shutting down would wait for a peer that has died.
        self._host = self._device = None
