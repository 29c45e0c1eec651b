"""The Ray Tune Trainable that trains every network. The only module here that imports Ray."""

import math
import time
import traceback
from dataclasses import dataclass
from typing import Any, Protocol

import ray
import torch
from ray import tune

from trainables.job import Clips, Job
from trainables.trained import Report, Trained
from trainables.training import DivergedError, Training, to_device

# Shares of training at which trials are validated, and so compared.
RUNGS = (0.25, 0.5, 0.75, 1.0)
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
    """How long a step waits once the job is over."""
    probe: bool = False
    """Only time the job's steps."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    report: Report | None = None
    finished: bool = False
    failure: str | None = None
    fatal: bool = False
    """Whether other trainings would fail too."""
    step_seconds: float = math.nan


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
        self._deadline = time.monotonic() + self._order.seconds
        self._training: Training | None = None
        self._over = False
        return True

    def step(self) -> dict[str, Any]:
        if self._over:
            time.sleep(self._order.rest_seconds)
            return {"message": Message()}
        try:
            message = self._probe() if self._order.probe else self._train()
        except (DivergedError, torch.OutOfMemoryError) as error:
            message = Message(failure=str(error))
        except Exception:  # Tune would tell the driver that the trial failed, but not why.
            message = Message(failure=traceback.format_exc(), fatal=True)
        if message.finished or message.failure:
            self._over, self._training = True, None
            torch.cuda.empty_cache()
        return {"message": message}

    def _probe(self) -> Message:
        training = Training(self._order.job, self._clips, self._keypoints)
        training.advance(0.0)
        training.advance(0.0)
        training.advance(1.0, seconds=self._order.seconds)
        warm, last = training.curve[-2:]
        pace = (last.seconds - warm.seconds) / (last.steps - warm.steps)
        return Message(finished=True, step_seconds=pace)

    def _train(self) -> Message:
        job = self._order.job
        training = self._training = self._training or self._begin(job)
        rung = next(rung for rung in RUNGS if rung > training.progress)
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
            raise FileNotFoundError(f"The starting network {job.start} is not in the store.")
        training = Training(job, self._clips, self._keypoints, start)
        if checkpoint := self._files.read_checkpoint(job.key):
            training.restore(checkpoint)
        return training
