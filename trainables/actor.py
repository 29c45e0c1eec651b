"""The Ray Tune Trainable that trains every network. The only module here that imports Ray."""

import math
import pickle
import resource
import time
import traceback
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Protocol

import ray
import torch
from ray import tune

from trainables.backbones.custom import trust
from trainables.job import RUNGS, Clips, Job
from trainables.trained import Report, Trained
from trainables.training import DivergedError, Training, to_device

CHECKPOINT_SECONDS = 30.0


class Files(Protocol):
    """The part of the network store that a worker may use."""

    def load(self, key: str) -> Trained | None: ...
    def read_checkpoint(self, job_key: str) -> bytes | None: ...
    def write_checkpoint(self, job_key: str, data: bytes) -> None: ...
    def hand_in(self, job_key: str, trained: Trained) -> None: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    job: Job
    seconds: float
    """Time allowed for the steps. A duration, since machines' clocks differ."""
    rest_seconds: float
    """The longest that a step waits once the job is over."""
    backbone_folder: Path | None = None
    """For a user's backbone that the driver trusts: where the driver imported it from."""
    probe: bool = False
    """Only time the job's steps."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    report: Report | None = None
    finished: bool = False
    failure: str | None = None
    cause: Literal["diverged", "memory", "start", "storage", "bug"] | None = None
    busy_seconds: float = 0.0
    """Spent on the job since the last message."""
    step_seconds: float = math.nan
    peak_bytes: int = 0
    """Of a probe: the worker's memory, on its GPU if it has one."""


class NodeTrainable(tune.Trainable):
    """Trains `config["order"]`, one rung or checkpoint interval a step.

    A finished trial rests until Tune stops it for the next one. Tune ends the actors of stopped
    trials that have no successor, and starting them again would cost seconds at every stage.
    """

    def setup(self, config: dict[str, Any], *, clips: Clips, files: Files) -> None:  # type: ignore[override]
        # Ray lets a worker with no GPU see all of them, so go by the assignment.
        on_gpu = bool(ray.get_gpu_ids()) and torch.cuda.is_available()
        assert self.trial_resources
        torch.set_num_threads(max(1, int(self.trial_resources.head_cpus)))
        torch.set_flush_denormal(True)
        self._clips = clips
        self._files = files
        self._keypoints = to_device(clips, torch.device("cuda" if on_gpu else "cpu"))
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._order: Order = new_config["order"]
        if self._order.backbone_folder:
            trust(self._order.job.architecture.backbone, self._order.backbone_folder)
        self._deadline = time.monotonic() + self._order.seconds
        self._training: Training | None = None
        self._over, self._rest = False, 0.005
        return True

    def step(self) -> dict[str, Any]:
        if self._over:
            self._rest = min(1.5 * self._rest, self._order.rest_seconds)
            time.sleep(self._rest)
            return {"message": Message()}
        began = time.monotonic()
        try:
            message = self._probe() if self._order.probe else self._train()
        except Exception as error:  # Tune would tell the driver that the trial failed, not why.
            message = _failed(error)
        if message.finished or message.failure:
            self._over, self._training = True, None
            torch.cuda.empty_cache()
        return {"message": replace(message, busy_seconds=time.monotonic() - began)}

    def _probe(self) -> Message:
        training = Training(self._order.job, self._clips, self._keypoints)
        training.advance(0.0)
        training.advance(0.0)
        training.advance(1.0, seconds=self._order.seconds)
        warm, last = training.curve[-2:]
        pace = (last.seconds - warm.seconds) / (last.steps - warm.steps)
        host = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak = torch.cuda.max_memory_reserved() if self._keypoints.is_cuda else host
        return Message(finished=True, step_seconds=pace, peak_bytes=peak)

    def _train(self) -> Message:
        job = self._order.job
        training = self._training = self._training or self._begin(job)
        rungs = RUNGS if job.validate else RUNGS[-1:]
        rung = next((rung for rung in rungs if rung > training.progress), 1.0)
        training.advance(rung, seconds=CHECKPOINT_SECONDS, deadline=self._deadline)
        if training.progress >= rung and (
            training.progress == 1 or time.monotonic() < self._deadline
        ):
            training.validate()
        if training.progress == 1:
            self._files.hand_in(job.key, training.result())
        else:
            self._files.write_checkpoint(job.key, training.checkpoint())
        return Message(report=training.curve[-1], finished=training.progress == 1)

    def _begin(self, job: Job) -> Training:
        start = self._files.load(job.start) if job.start else None
        if job.start and not start:
            raise _StartMissingError(f"The starting network {job.start} is not in the store.")
        training = Training(job, self._clips, self._keypoints, start)
        if checkpoint := self._files.read_checkpoint(job.key):
            try:
                training.restore(checkpoint)
            except (RuntimeError, OSError, ValueError, EOFError, pickle.UnpicklingError):
                return Training(job, self._clips, self._keypoints, start)  # It is damaged.
        return training


class _StartMissingError(LookupError):
    pass


def _failed(error: Exception) -> Message:
    text = str(error) or type(error).__name__
    # On a CPU, PyTorch and its libraries raise plain RuntimeErrors.
    refused = any(
        words in text for words in ("allocate memory", "bad_alloc", "create a primitive")
    )
    if refused or isinstance(error, torch.OutOfMemoryError | MemoryError):
        return Message(failure=f"A worker ran out of memory. {text}", cause="memory")
    match error:
        case DivergedError():
            return Message(failure=text, cause="diverged")
        case _StartMissingError():
            return Message(failure=text, cause="start")
        case OSError():
            return Message(failure=text, cause="storage")
    return Message(failure=traceback.format_exc(), cause="bug")
