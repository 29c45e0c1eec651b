"""What a search's driver and its workers tell each other."""

import errno
import math
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import torch

from trainables.backbones.custom import BackboneError
from trainables.job import Job
from trainables.trained import Report, Trained
from trainables.training import DivergedError

Cause = Literal["diverged", "memory", "machine", "start", "storage", "backbone", "bug"]

PASSING_FILE_ERRORS = (errno.ESTALE, errno.EIO, errno.ETIMEDOUT, errno.EHOSTDOWN)
"""What a network file system answers while it has trouble."""
# PyTorch and its libraries raise most of these as plain RuntimeErrors.
_OUT_OF_MEMORY = (
    "out of memory",
    "allocate memory",
    "bad_alloc",
    "create a primitive",
    "_alloc_failed",
    "_allocation_failed",
)
_DEVICE_FAULT = (
    "cuda error",
    "cuda driver",
    "cuda unknown error",
    "cublas_status",
    "cudnn_status",
)


class Files(Protocol):
    """The part of the network store that a worker may use."""

    def await_network(self, key: str) -> Trained | None: ...
    def read_checkpoint(self, job_key: str) -> bytes | None: ...
    def write_checkpoint(self, job_key: str, data: bytes) -> None: ...
    def hand_in(self, job_key: str, trained: Trained) -> None: ...


@dataclass(frozen=True, slots=True)
class Place:
    """A worker's place among those that share a training."""

    meeting: str
    rank: int
    size: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    job: Job | None
    """With none, the worker only starts."""
    seconds: float
    """Time allowed for the steps. A duration, since machines' clocks differ."""
    idle_seconds: float
    """The longest that a step waits once the job is over."""
    backbone_folder: Path | None = None
    """For a user's backbone that the driver trusts: where the driver imported it from."""
    probe: bool = False
    """Only time the job's steps."""
    dismissed: bool = False
    """The worker is to exit."""
    place: Place | None = None
    suspects: frozenset[str] = frozenset()
    """The devices whose last training ended in a fault of the machine."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    report: Report | None = None
    finished: bool = False
    failure: str | None = None
    cause: Cause | None = None
    device: str = ""
    """The worker's machine, and its GPU if it has one."""
    failed_again: bool = False
    """The device was a suspect, and has had another fault."""
    busy_seconds: float = 0.0
    """Spent on the job since the last message."""
    step_seconds: float = math.nan
    peak_bytes: int = 0
    """Of a probe: the worker's memory, on its GPU if it has one."""


class StartMissingError(LookupError):
    pass


def failure_message(error: Exception) -> Message:
    text = str(error) or type(error).__name__

    def says(*phrases: str) -> bool:
        return any(phrase in text.lower() for phrase in phrases)

    if isinstance(error, torch.OutOfMemoryError | MemoryError) or says(*_OUT_OF_MEMORY):
        return Message(failure=f"A worker ran out of memory. {text}", cause="memory")
    match error:
        case DivergedError():
            return Message(failure=text, cause="diverged")
        case StartMissingError():
            return Message(failure=text, cause="start")
        case BackboneError():
            return Message(failure=text, cause="backbone")
        case OSError():
            passing = error.errno in PASSING_FILE_ERRORS
            return Message(failure=text, cause="machine" if passing else "storage")
    # A failed assertion in a kernel would fail on every GPU.
    if says(*_DEVICE_FAULT) and not says("device-side assert"):
        return Message(failure=text, cause="machine")
    return Message(failure="".join(traceback.format_exception(error)), cause="bug")
