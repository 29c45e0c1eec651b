"""The one training loop, for encoders, nodes and pre-training alike. It needs no cluster."""

import io
import math
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.acceleration import accelerate, can_capture, uncompiled
from trainables.backbones.catalog import build_network
from trainables.cuda_graph import CapturedStep, Number
from trainables.job import Clips, Job, digest, group_of
from trainables.objectives.objective import Objective
from trainables.optimizer import Optimizer
from trainables.pacing import Pacing
from trainables.peers import ALONE, Peers
from trainables.sampling import balancing_weights, epoch_order, stratified_sample
from trainables.schedules import rate_factor
from trainables.scoring import Scores, score
from trainables.trained import Report, Trained

CURVE_CLIPS = 1000
"""About the most validation clips that a point of the learning curve is measured on."""


class DivergedError(ArithmeticError):
    """The loss is no longer a number."""


def to_device(clips: Clips, device: torch.device) -> Tensor:
    """The keypoints on `device`. On the CPU they stay in the memory that the workers share."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(clips.keypoints).to(device)


@contextmanager
def _seeded_globally(generator: torch.Generator) -> Iterator[None]:
    """For layers that take no generator, such as dropout in a user's module."""
    device = generator.device
    on_gpu = device.type == "cuda"
    shared = (
        torch.cuda.default_generators[device.index or 0] if on_gpu else torch.default_generator
    )
    state = shared.get_state()
    shared.manual_seed(generator.initial_seed() + 1)
    try:
        yield
    finally:
        shared.set_state(state)


@contextmanager
def _statistics_kept(model: nn.Module) -> Iterator[None]:
    kept = [buffer.clone() for buffer in model.buffers()]
    yield
    for buffer, before in zip(model.buffers(), kept, strict=True):
        buffer.copy_(before)


class Training:
    """A job under way. Every random draw follows from the seed and the step, so a training
    restored from `checkpoint()` ends exactly as an unbroken one."""

    def __init__(
        self,
        job: Job,
        clips: Clips,
        keypoints: Tensor,
        start: Trained | None = None,
        peers: Peers = ALONE,
    ) -> None:
        """All `peers` call `advance` alike. The first of them has the result."""
        self.job, self._peers = job, peers
        self.curve: list[Report] = []
        self._clips = clips
        self._keypoints = keypoints
        self._pacing = Pacing(job.recipe.steps, job.recipe.cuts)
        self._seconds = 0.0
        device = keypoints.device
        self._generator = torch.Generator(device)
        self._labels = clips.targets[job.target] if job.target else clips.labels
        targets = group_of(self._labels, job.groups)
        self._targets = torch.from_numpy(targets).to(device)
        train = self._subset(job.train, targets)
        self._train = torch.tensor(train, device=device)
        self._weights = None
        if job.recipe.balanced and job.groups:
            self._weights = torch.tensor(balancing_weights(self._labels[train]), device=device)
        val = self._subset(job.score, targets) if job.validate and job.groups else train[:0]
        self._val = torch.tensor(val[stratified_sample(self._labels[val], CURVE_CLIPS)])
        self._order = (-1, self._train)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(job.recipe.seed)
            self.network = build_network(clips.skeleton, job.architecture, len(job.groups) or 1)
            self._objective = Objective(
                self.network,
                clips.skeleton,
                job.recipe.augmentation,
                job.recipe.ms2l,
                job.recipe.label_smoothing if job.groups else None,
            )
        self._model = nn.ModuleDict({"network": self.network})
        if self._objective.pretext:
            self._model["pretext"] = self._objective.pretext
        if start:
            self._start_from(start)
        for layer in self.network.layers()[: self.network.trunk_length(job.shared_blocks)]:
            layer.requires_grad_(False)
        self._model.to(device)
        accelerate(self.network, job.recipe.batches * job.recipe.batch_size // peers.size)
        self._optimizer = Optimizer(self._model, self.network, job.recipe.weight_decay)
        self._capturing = can_capture(self.network)
        self._captured: CapturedStep | None = None

    @property
    def progress(self) -> float:
        return self._pacing.progress

    def advance(
        self, until: float, *, seconds: float = math.inf, deadline: float = math.inf
    ) -> None:
        """Train up to the progress `until`, pausing early after `seconds`, and add a report.

        If the steps left would not end by `deadline` (on `time.monotonic`), the rest of the
        schedule is run in fewer steps, so that the learning rate still comes down to zero.
        """
        pacing, first_step = self._pacing, self._pacing.steps
        began = now = time.monotonic()
        spent = 0.0
        self._model.train(not self.job.freeze_statistics)
        total = torch.zeros((), device=self._keypoints.device)
        while self.progress < 1 and (
            pacing.steps == first_step or (self.progress < until and spent < seconds)
        ):
            total += self._step(pacing.midpoint)
            before, now = now, time.monotonic()
            took, spent, late = self._peers.greatest(now - before, now - began, now - deadline)
            pacing.count_step(took, -late)
        loss = total.item() / max(pacing.steps - first_step, 1)
        if not math.isfinite(loss):
            raise DivergedError(f"The loss became {loss} within {pacing.steps} steps.")
        # All wait here for every GPU, since a worker that left could cut off the others' last sum.
        self._seconds += self._peers.greatest(time.monotonic() - began)[0] * self._peers.size
        self.curve.append(
            Report(
                progress=self.progress, steps=pacing.steps, seconds=self._seconds, train_loss=loss
            )
        )

    def validate(self) -> None:
        """Add the validation figures to the last report, if the job has any."""
        if len(self._val):
            logits = torch.from_numpy(self._score(self._val).logits)
            targets = self._targets[self._val].cpu()
            self.curve[-1] = replace(
                self.curve[-1],
                val_log_loss=functional.cross_entropy(logits, targets).item(),
                val_accuracy=(logits.argmax(dim=1) == targets).float().mean().item(),
            )

    def result(self) -> Trained:
        job = self.job
        return Trained(
            key=job.with_cuts(self._pacing.cuts).key,
            cuts=self._pacing.cuts,
            groups=job.groups,
            curve=tuple(self.curve),
            weights={name: w.cpu().numpy() for name, w in self._model.state_dict().items()},
            scores=self._score(torch.tensor(self._clips.subsets[job.score])),
        )

    def checkpoint(self) -> bytes:
        state = {
            "model": self._model.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "pacing": (self._pacing.steps, self._pacing.cuts),
            "curve": [asdict(report) for report in self.curve],
        }
        buffer = io.BytesIO()
        torch.save(state, buffer)
        return buffer.getvalue()

    def restore(self, checkpoint: bytes) -> None:
        state = torch.load(io.BytesIO(checkpoint), self._keypoints.device, weights_only=True)
        self._model.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._captured = None
        self.curve = [Report(**report) for report in state["curve"]]
        self._seconds = self.curve[-1].seconds if self.curve else 0.0
        if "pacing" not in state:  # Older checkpoints have no record of their cuts.
            steps, position, _ = state["counters"]
            if position != steps:
                raise ValueError("A training that was shortened so cannot be resumed.")
            state["pacing"] = steps, ()
        self._pacing.resume(*state["pacing"])

    def _subset(self, name: str, targets: np.ndarray) -> np.ndarray:
        indices = self._clips.subsets[name]
        return indices[targets[indices] >= 0] if self.job.groups else indices

    def _start_from(self, start: Trained) -> None:
        """Take the weights of `start`, and its outputs where they are the same as ours."""

        def weights(owner: str) -> dict[str, Tensor]:
            return {name: torch.tensor(array) for name, array in start.weights_of(owner).items()}

        known = set(self.job.groups) <= set(start.groups)
        outputs = [start.groups.index(group) for group in self.job.groups] if known else None
        self.network.start_from(weights("network"), outputs)
        if self._objective.pretext:
            self._objective.pretext.load_state_dict(weights("pretext"), strict=False)

    def _step(self, progress: float) -> Tensor:
        recipe = self.job.recipe
        rate = recipe.learning_rate * rate_factor(progress)
        numbers = (rate, recipe.warmup.factor(progress), *self._objective.weights(progress))
        if recipe.shards > 1:
            return self._sharded_update(numbers)
        batch = self._begin_batch(self._pacing.steps)
        if not self._capturing:
            with _seeded_globally(self._generator):
                return self._update(batch, numbers)
        if self._captured and self._captured.takes(numbers):
            return self._captured.replay(batch, numbers)
        self._captured = None  # Its memory is needed for the next.
        step = CapturedStep(self._update, batch, numbers)
        if step.capture(self._generator):
            self._captured = step
        else:  # A capture that broke off may still hold the generator.
            self._capturing, self._generator = False, torch.Generator(batch.device)
        return step.first_loss

    def _update(self, batch: Tensor, numbers: Sequence[Number]) -> Tensor:
        rate, edge_factor, *weights = numbers
        self._model.zero_grad()
        loss = self._loss(batch, weights)
        loss.backward()
        self._optimizer.step(rate, edge_factor)
        return loss.detach()

    def _sharded_update(self, numbers: Sequence[Number]) -> Tensor:
        """Each batch is normalised by itself, and only a step's first one moves the running
        statistics. So it does not matter which worker takes which."""
        rate, edge_factor, *weights = numbers
        peers, shards = self._peers, self.job.recipe.shards
        self._model.zero_grad()
        total = torch.zeros((), device=self._keypoints.device)
        for shard in range(peers.rank, shards, peers.size):
            batch = self._begin_batch(self._pacing.steps * shards + shard)
            kept = _statistics_kept(self._model) if shard and not peers.rank else nullcontext()
            with kept, _seeded_globally(self._generator):
                loss = self._loss(batch, weights) / shards
                loss.backward()
            total += loss.detach()
        peers.add_up([total, *(p.grad for p in self._model.parameters() if p.grad is not None)])
        self._optimizer.step(rate, edge_factor)
        return total

    def _loss(self, batch: Tensor, weights: Sequence[Number]) -> Tensor:
        clips, targets = self._keypoints[batch], self._targets[batch]
        return self._objective.loss(clips, targets, weights, self._generator)

    def _begin_batch(self, count: int) -> Tensor:
        """The clips of the batch that follows `count` others. It seeds the batch's draws."""
        size = min(self.job.recipe.batch_size, len(self._train))
        epoch, number = divmod(count, len(self._train) // size)
        if self._order[0] != epoch:
            self._reseed("epoch", epoch)
            self._order = (epoch, epoch_order(self._train, self._weights, self._generator))
        self._reseed("step", count)
        return self._order[1][number * size : (number + 1) * size]

    def _reseed(self, purpose: str, number: int) -> None:
        self._generator.manual_seed(int(digest(self.job.recipe.seed, purpose, number)[:15], 16))

    def _score(self, indices: Tensor) -> Scores:
        if not len(indices):
            head = self.network.head
            return Scores(np.empty((0, head.out_features)), np.empty((0, head.in_features)))
        with uncompiled(self._keypoints.device):
            return score(self.network, self._keypoints, rows=indices.to(self._keypoints.device))
