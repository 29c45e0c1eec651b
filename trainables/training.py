"""The one training loop, for encoders, nodes and pre-training alike. It needs no cluster."""

import io
import math
import time
import warnings
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.acceleration import accelerate, half_precision, uncompiled
from trainables.augmentation import random_view
from trainables.job import Clips, Job, digest, group_of
from trainables.ms2l import Pretext
from trainables.network import Network
from trainables.optimizer import Optimizer
from trainables.schedules import loss_weights, rate_factor
from trainables.scoring import Scores, score
from trainables.trained import Report, Trained

SAMPLE_CLIPS_PER_CLASS = 48
"""Training clips whose features are kept, to fit heads on."""
CURVE_CLIPS = 1000
"""The most validation clips that a point of the learning curve is measured on."""
# Shortened more than this, a network would be worth less than the time that it saved.
_LONGEST_STRIDE = 5.0


class DivergedError(ArithmeticError):
    """The loss is no longer a number."""


def to_device(clips: Clips, device: torch.device) -> Tensor:
    """The keypoints on `device`. On the CPU they stay in the memory that the workers share."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(clips.keypoints).to(device)


class Training:
    """A job under way. Every random draw follows from the seed and the step, so a training
    restored from `checkpoint()` ends exactly as an unbroken one."""

    def __init__(
        self, job: Job, clips: Clips, keypoints: Tensor, start: Trained | None = None
    ) -> None:
        self.job = job
        self.curve: list[Report] = []
        self._clips = clips
        self._keypoints = keypoints
        self._steps = 0
        self._position = 0.0  # In planned steps. It runs ahead of `_steps` when shortened.
        self._seconds = 0.0
        device = keypoints.device
        self._generator = torch.Generator(device)
        self._labels = clips.targets[job.target] if job.target else clips.labels
        targets = group_of(self._labels, job.groups)
        self._targets = torch.from_numpy(targets).to(device)
        self._train = self._subset(job.train, targets)
        self._val = self._subset(job.score, targets) if job.validate and job.groups else None
        self._order = (-1, self._train)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(job.recipe.seed)
            self.network = Network(clips.skeleton, job.architecture, max(len(job.groups), 1))
            self._pretext = job.recipe.ms2l and Pretext(self.network, job.recipe.ms2l)
        self._model = nn.ModuleDict({"network": self.network})
        if self._pretext:
            self._model["pretext"] = self._pretext
        if start:
            self._start_from(start)
        for layer in self.network.layers()[: self.network.trunk_length(job.shared_blocks)]:
            layer.requires_grad_(False)
        self._model.to(device)
        accelerate(self.network, job.recipe.steps)
        self._optimizer = Optimizer(self._model, self.network, job.recipe.weight_decay)

    @property
    def progress(self) -> float:
        steps = self.job.recipe.steps
        return min(self._position / steps, 1.0) if steps else 1.0

    def advance(
        self, until: float, *, seconds: float = math.inf, deadline: float = math.inf
    ) -> None:
        """Train up to the progress `until`, pausing early after `seconds`, and add a report.

        If the steps left would not end by `deadline` (on `time.monotonic`), the rest of the
        schedule is run in fewer steps, so that the learning rate still comes down to zero.
        """
        began, first_step = time.monotonic(), self._steps
        self._model.train(not self.job.freeze_statistics)
        total = torch.zeros((), device=self._keypoints.device)
        while self.progress < 1 and (
            self._steps == first_step
            or (self.progress < until and time.monotonic() - began < seconds)
        ):
            stride = self._stride(deadline, self._seconds + time.monotonic() - began)
            total += self._step((self._position + stride / 2) / self.job.recipe.steps)
            self._position += stride
            self._steps += 1
        loss = total.item() / max(self._steps - first_step, 1)
        if not math.isfinite(loss):
            raise DivergedError(f"The loss became {loss} within {self._steps} steps.")
        self._seconds += time.monotonic() - began
        self.curve.append(
            Report(
                progress=self.progress, steps=self._steps, seconds=self._seconds, train_loss=loss
            )
        )

    def validate(self) -> None:
        """Add the validation figures to the last report, if the job has any."""
        if self._val is not None and len(self._val):
            spread = self._val[:: math.ceil(len(self._val) / CURVE_CLIPS)]
            logits = torch.from_numpy(self._score(spread).logits)
            targets = self._targets[spread].cpu()
            self.curve[-1] = replace(
                self.curve[-1],
                val_log_loss=functional.cross_entropy(logits, targets).item(),
                val_accuracy=(logits.argmax(dim=1) == targets).float().mean().item(),
            )

    def result(self) -> Trained:
        job, sample = self.job, self._sample()
        return Trained(
            key=job.key if self._steps == job.recipe.steps else digest(job.key, self._steps),
            groups=job.groups,
            curve=tuple(self.curve),
            weights={name: w.cpu().numpy() for name, w in self._model.state_dict().items()},
            scores=self._score(torch.tensor(self._clips.subsets[job.score])),
            sample_features=self._score(torch.from_numpy(sample)).features,
            sample_labels=self._labels[sample],
        )

    def checkpoint(self) -> bytes:
        state = {
            "model": self._model.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "counters": (self._steps, self._position, self._seconds),
            "curve": [asdict(report) for report in self.curve],
        }
        buffer = io.BytesIO()
        torch.save(state, buffer)
        return buffer.getvalue()

    def restore(self, checkpoint: bytes) -> None:
        state = torch.load(io.BytesIO(checkpoint), self._keypoints.device, weights_only=True)
        self._model.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._steps, self._position, self._seconds = state["counters"]
        self.curve = [Report(**report) for report in state["curve"]]

    def _subset(self, name: str, targets: np.ndarray) -> Tensor:
        indices = self._clips.subsets[name]
        if self.job.groups:
            indices = indices[targets[indices] >= 0]
        return torch.tensor(indices, device=self._keypoints.device)

    def _start_from(self, start: Trained) -> None:
        """Take the weights of `start`, and its outputs where they are the same as ours."""
        weights = {name: torch.tensor(array) for name, array in start.weights.items()}
        head = {name: weights.pop(name) for name in ("network.head.weight", "network.head.bias")}
        if self.job.groups and set(self.job.groups) <= set(start.groups):
            rows = [start.groups.index(group) for group in self.job.groups]
            weights |= {name: tensor[rows] for name, tensor in head.items()}
        joints, own = self.network.skeleton.joints, self._model.state_dict()
        for name in [name for name in own.keys() & weights.keys() if name.endswith("edges")]:
            if self.job.architecture.graph == "off":
                del weights[name]
            elif weights[name].shape != own[name].shape:
                # With another number of people, each takes the first person's own edges.
                people = torch.eye(own[name].shape[-1] // joints)[None]
                weights[name] = torch.kron(people, weights[name][:, :joints, :joints].contiguous())
        self._model.load_state_dict(weights, strict=False)

    def _stride(self, deadline: float, seconds_trained: float) -> float:
        """How many planned steps the next step stands for: 1 unless time runs short."""
        left = self.job.recipe.steps - self._position
        # The first steps are slow ones, and would overstate what the others cost.
        step_seconds = seconds_trained / self._steps if self._steps >= 8 else 0.0
        needed = left * step_seconds / max(deadline - time.monotonic(), 1e-9)
        return min(left, _LONGEST_STRIDE, max(1.0, needed))

    def _step(self, progress: float) -> Tensor:
        recipe = self.job.recipe
        batch = self._next_batch()
        self._reseed("step", self._steps)
        clips, swapped = random_view(
            self._keypoints[batch],
            self._clips.skeleton,
            self.job.architecture,
            recipe.augmentation,
            self._generator,
        )
        targets = self._targets[batch]
        if self.job.architecture.focus == "difference":
            targets = torch.where(swapped, 1 - targets, targets)
        with half_precision(clips.device):
            loss = self._loss(clips, targets, progress)
        self._model.zero_grad()
        loss.backward()
        rate = recipe.learning_rate * rate_factor(progress)
        self._optimizer.step(rate, recipe.warmup.factor(progress))
        return loss.detach()

    def _loss(self, clips: Tensor, targets: Tensor, progress: float) -> Tensor:
        def label_loss(logits: Tensor) -> Tensor:
            smoothing = self.job.recipe.label_smoothing
            return functional.cross_entropy(logits, targets, label_smoothing=smoothing)

        if not self._pretext:
            return label_loss(self.network(clips))
        label_weight, pretext_weight = loss_weights(progress, self._pretext.settings.fade_share)
        if not pretext_weight:
            return label_loss(self.network(clips))
        features, pretext_loss = self._pretext(self.network, clips, self._generator)
        if not self.job.groups:
            return pretext_loss
        return (
            label_weight * label_loss(self.network.head(features)) + pretext_weight * pretext_loss
        )

    def _next_batch(self) -> Tensor:
        size = min(self.job.recipe.batch_size, len(self._train))
        epoch, number = divmod(self._steps, len(self._train) // size)
        if self._order[0] != epoch:
            self._reseed("epoch", epoch)
            device = self._train.device
            shuffle = torch.randperm(len(self._train), generator=self._generator, device=device)
            self._order = (epoch, self._train[shuffle])
        return self._order[1][number * size : (number + 1) * size]

    def _reseed(self, purpose: str, number: int) -> None:
        self._generator.manual_seed(int(digest(self.job.recipe.seed, purpose, number)[:15], 16))

    def _sample(self) -> np.ndarray:
        """Training clips spread evenly through each class. Heads sit on encoders alone."""
        train = self._train.cpu().numpy()
        if not self.job.groups or self.job.freeze_statistics or self.job.target:
            return train[:0]
        labels = self._labels[train]
        members = [train[labels == label] for label in np.unique(labels)]
        return np.concatenate([m[:: math.ceil(len(m) / SAMPLE_CLIPS_PER_CLASS)] for m in members])

    def _score(self, indices: Tensor) -> Scores:
        if not len(indices):
            head = self.network.head
            return Scores(np.empty((0, head.out_features)), np.empty((0, head.in_features)))
        with uncompiled(self._keypoints.device):
            return score(self.network, self._keypoints, rows=indices.to(self._keypoints.device))[0]
