"""The Ray Tune Trainables. The only module here that imports Ray."""

import math
import os
import pickle
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import psutil
import ray
import torch
from ray import tune
from ray.experimental import internal_kv
from torch import distributed as dist

from trainables.backbones.custom import trust
from trainables.job import RUNGS, Clips, Job
from trainables.orders import Files, Message, Order, Place, StartMissingError, failure_message
from trainables.peers import ALONE, Peers, ProcessGroup
from trainables.trained import Trained
from trainables.training import Training, to_device

CHECKPOINT_SECONDS = 30.0
_CHECKPOINT_FILE = "training.pt"
# Long enough for a peer's actor to be started anew.
_MEETING_SECONDS = 180.0


class NodeTrainable(tune.Trainable):
    """Trains a job under any `Tuner`, a quarter of the schedule a step.

    Give it `job` and `clips`, and `start` if the job has one, with `tune.with_parameters`. A
    trial's config holds changes to the job's `Recipe`, such as `{"warmup": {"ramp_share": 0.1}}`.
    Each result holds the fields of a `Report`.
    """

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], *, job: Job, clips: Clips, start: Trained | None = None
    ) -> None:
        self._job, self._clips, self._start = job, clips, start
        self._keypoints = to_device(clips, _claim_device(self))
        trust(job.architecture.backbone)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        job = replace(self._job, recipe=_changed(self._job.recipe, new_config))
        self._training = Training(job, self._clips, self._keypoints, self._start)
        return True

    def step(self) -> dict[str, Any]:
        _advance_to_rung(self._training)
        return asdict(self._training.curve[-1]) | {"done": self._training.progress == 1}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        Path(checkpoint_dir, _CHECKPOINT_FILE).write_bytes(self._training.checkpoint())

    def load_checkpoint(self, checkpoint: Any) -> None:
        self._training.restore(Path(checkpoint, _CHECKPOINT_FILE).read_bytes())


class WorkerTrainable(tune.Trainable):
    """A search's worker: trains `config["order"]`, and keeps its checkpoints and the network in
    the search's store. Each result holds a `Message`.

    A finished trial idles until Tune stops it for the next one. Tune ends the actors of stopped
    trials that have no successor, and starting them again would cost seconds at every stage.
    """

    def setup(self, config: dict[str, Any], *, clips: Clips, files: Files) -> None:  # type: ignore[override]
        self._clips, self._files, self._device = clips, files, _claim_device(self)
        node = ray.get_runtime_context().get_node_id()[:8]
        gpus = "".join(f", GPU {number}" for number in ray.get_gpu_ids())
        self._name = f"{ray.util.get_node_ip_address()} (node {node}{gpus})"
        self._keypoints: torch.Tensor | None = None
        self._must_exit, self._peers = False, ALONE
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._order: Order = new_config["order"]
        if self._order.job and self._order.backbone_folder:
            trust(self._order.job.architecture.backbone, self._order.backbone_folder)
        self._deadline = time.monotonic() + self._order.seconds
        self._training: Training | None = None
        self._over, self._pause = False, 0.005
        self._leave_peers()
        return True

    def step(self) -> dict[str, Any]:
        if self._must_exit or self._order.dismissed:
            # After a fault, a process cannot use its GPU again. Tune replaces a failed actor.
            raise RuntimeError("This worker makes room.")
        if self._over:
            self._pause = min(1.5 * self._pause, self._order.idle_seconds)
            time.sleep(self._pause)
            return {"message": Message()}
        began = time.monotonic()
        try:
            work = self._probe if self._order.probe else self._train
            message = work(self._order.job) if self._order.job else Message(finished=True)
        except Exception as error:  # Tune would tell the driver that the trial failed, not why.
            message = failure_message(error)
        if message.finished or message.failure:
            self._over, self._training = True, None
            self._leave_peers()
            with suppress(RuntimeError):
                torch.cuda.empty_cache()
        again = message.cause == "machine" and self._name in self._order.suspects
        self._must_exit = message.cause == "machine" and not again
        busy = time.monotonic() - began
        return {
            "message": replace(message, device=self._name, failed_again=again, busy_seconds=busy)
        }

    def _probe(self, job: Job) -> Message:
        training = self._new_training(job, None)
        training.advance(0.0)
        training.advance(0.0)
        training.advance(1.0, seconds=self._order.seconds)
        warm, last = training.curve[-2:]
        pace = (last.seconds - warm.seconds) / (last.steps - warm.steps)
        if self._device.type != "cuda":
            return Message(finished=True, step_seconds=pace, peak_bytes=_peak_host_bytes())
        training.validate()  # Scoring needs memory too.
        peak = torch.cuda.max_memory_reserved()
        return Message(finished=True, step_seconds=pace, peak_bytes=peak)

    def _train(self, job: Job) -> Message:
        training = self._training = self._training or self._joined(job)
        if self._peers.rank:
            training.advance(
                _next_rung(training), seconds=CHECKPOINT_SECONDS, deadline=self._deadline
            )
            return Message(finished=training.progress == 1)
        _advance_to_rung(training, CHECKPOINT_SECONDS, self._deadline)
        if training.progress == 1:
            self._files.hand_in(job.key, training.result())
        else:
            self._files.write_checkpoint(job.key, training.checkpoint())
        return Message(report=training.curve[-1], finished=training.progress == 1)

    def _joined(self, job: Job) -> Training:
        if not (place := self._order.place):
            return self._resumed(job)
        assert self.trial_resources
        whole_gpu = self.trial_resources.required_resources.get("GPU", 0) >= 1
        self._peers = _meet(place, nccl=whole_gpu and self._device.type == "cuda")
        # A file server may show the others an older checkpoint, or none.
        training = self._new_training(job, None) if place.rank else self._resumed(job)
        training.restore(self._peers.of_the_first(training.checkpoint()))
        return training

    def _leave_peers(self) -> None:
        peers, self._peers = self._peers, ALONE
        with suppress(RuntimeError):
            peers.leave()

    def _resumed(self, job: Job) -> Training:
        start = self._files.await_network(job.start) if job.start else None
        if job.start and not start:
            raise StartMissingError(f"The starting network {job.start} is not in the store.")
        training = self._new_training(job, start)
        if checkpoint := self._files.read_checkpoint(job.key):
            try:
                training.restore(checkpoint)
            except (RuntimeError, OSError, ValueError, EOFError, pickle.UnpicklingError):
                return self._new_training(job, start)  # It is damaged.
        return training

    def _new_training(self, job: Job, start: Trained | None) -> Training:
        # The clips move here and not in `setup`, whose errors would reach the driver unexplained.
        if self._keypoints is None:
            self._keypoints = to_device(self._clips, self._device)
        return Training(job, self._clips, self._keypoints, start, self._peers)


class Meeting(dist.Store):
    """Where the workers of one training tell each other their addresses: in Ray's own key-value
    store, which needs no further port, and Ray's token."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._namespace = f"treesearch-{name}"

    def call_off(self) -> None:
        """Those that still wait for a peer then fail."""
        self.set("called off", b"yes")

    def clear(self) -> None:
        internal_kv._internal_kv_del("", del_by_prefix=True, namespace=self._namespace)

    def set(self, key: str, value: str | bytes) -> None:
        internal_kv._internal_kv_put(key, value, namespace=self._namespace)

    def get(self, key: str) -> bytes:
        self.wait([key])
        return bytes(internal_kv._internal_kv_get(key, namespace=self._namespace))

    def check(self, keys: list[str]) -> bool:
        return all(internal_kv._internal_kv_exists(key, namespace=self._namespace) for key in keys)

    def wait(self, keys: list[str], timeout: object = None) -> None:
        deadline = time.monotonic() + _MEETING_SECONDS
        while not self.check(keys):
            if self.check(["called off"]) or time.monotonic() > deadline:
                raise RuntimeError("A worker of this training did not come.")
            time.sleep(0.05)


def _meet(place: Place, nccl: bool) -> Peers:
    # Gloo would listen where the host's name points, which on many machines is loopback.
    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(one.address == own for one in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
    meeting = Meeting(place.meeting)
    # Gloo itself waits for some of the peers where calling the meeting off would not reach it.
    meeting.set(f"here {place.rank}", b"yes")
    meeting.wait([f"here {rank}" for rank in range(place.size)])
    return ProcessGroup(meeting, place.rank, place.size, nccl=nccl)


def _claim_device(trainable: tune.Trainable) -> torch.device:
    """Fit PyTorch to the trial's resources."""
    assert trainable.trial_resources
    torch.set_num_threads(max(1, int(trainable.trial_resources.head_cpus)))
    torch.set_flush_denormal(True)
    # Ray lets a worker with no GPU see all of them, so go by the assignment.
    return torch.device("cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu")


def _advance_to_rung(
    training: Training, seconds: float = math.inf, deadline: float = math.inf
) -> None:
    """Train to the next point of the learning curve, unless `seconds` pass first."""
    rung = _next_rung(training)
    training.advance(rung, seconds=seconds, deadline=deadline)
    if training.progress == 1 or (training.progress >= rung and time.monotonic() < deadline):
        training.validate()


def _next_rung(training: Training) -> float:
    rungs = RUNGS if training.job.validate else RUNGS[-1:]
    return next((rung for rung in rungs if rung > training.progress), 1.0)


def _changed[Settings: Any](settings: Settings, changes: dict[str, Any]) -> Settings:
    """A dataclass with other values, in the dataclasses that it holds too."""
    values = {
        name: _changed(getattr(settings, name), value) if isinstance(value, dict) else value
        for name, value in changes.items()
    }
    return replace(settings, **values)


def _peak_host_bytes() -> int:
    """0 on Windows, whose Python does not tell."""
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
