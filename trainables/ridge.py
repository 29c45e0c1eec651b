"""Ridge regression on fixed descriptors: a voter that is fitted in seconds, in closed form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trainables.augmentation import mirror, swap_people
from trainables.backbones.products import product
from trainables.descriptors import Descriptors, resampled
from trainables.graph import Skeleton

# Each clip is learned in some of these (start, length) crops. Others are mirrored or swapped.
CROPS = ((0.0, 1.0), (0.0, 0.85), (0.15, 0.85), (0.06, 0.88))
_PENALTY = 0.03
# The square of a constant feature, which gives each class an offset.
_OFFSET = 0.3
_RARE_CLASS_POWER = 0.4
_BATCH_CLIPS, _GRAM_ROWS = 256, 512

Spread = Callable[..., Iterable[Any]]
"""`map`, or that of a pool of threads. The parts are the same, so neither rounds differently."""


@dataclass(frozen=True)
class Ridge:
    descriptors: Descriptors
    weight: Tensor
    """(features, classes), in half precision."""
    bias: Tensor

    @classmethod
    def of(
        cls, skeleton: Skeleton, weights: Mapping[str, np.ndarray], device: str = "cpu"
    ) -> "Ridge":
        tensors = {name: torch.tensor(array).to(device) for name, array in weights.items()}
        weight, bias = tensors.pop("weight"), tensors.pop("bias")
        return cls(Descriptors(skeleton, tensors), weight, bias)

    @property
    def skeleton(self) -> Skeleton:
        return self.descriptors.skeleton

    def weights(self) -> dict[str, np.ndarray]:
        tensors = {**self.descriptors.arrays, "weight": self.weight, "bias": self.bias}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def logits(
        self, clips: Tensor, rows: np.ndarray | None = None, spread: Spread = map
    ) -> np.ndarray:
        """Of stored `clips`, or of those `rows`."""
        chosen = torch.arange(len(clips)) if rows is None else torch.tensor(rows)
        parts = spread(
            lambda some: self(clips[some].to(self.bias.device)), chosen.split(_BATCH_CLIPS)
        )
        return torch.cat(list(parts)).cpu().numpy()

    def __call__(self, clips: Tensor) -> Tensor:
        return self.descriptors(resampled(clips)) @ self._full_weight + self.bias

    @cached_property
    def _full_weight(self) -> Tensor:
        return self.weight.float()


class RidgeProblem:
    """Some clips in some views, on any part of which a ridge model can be fitted.

    `labels` always has an entry for each clip, and -1 leaves that clip out.
    """

    def __init__(
        self,
        descriptors: Descriptors,
        clips: Tensor,
        views: int,
        mirrored: bool,
        swapped: bool,
        spread: Spread = map,
    ) -> None:
        def view(number: int) -> Tensor:
            own = resampled(clips, *CROPS[number])
            own = mirror(own, descriptors.skeleton) if mirrored and number % 2 else own
            return swap_people(own, torch.full((len(own),), swapped and number in (1, 2)))

        self._descriptors, self._views = descriptors, views
        every = torch.cat([view(number) for number in range(views)])
        self._features = torch.empty(len(every), len(descriptors.arrays["center"]))
        parts = every.split(_BATCH_CLIPS), self._features.split(_BATCH_CLIPS)
        list(spread(lambda some, place: place.copy_(descriptors(some)), *parts))
        self._gram = _gram_of(self._features, spread).add_(_OFFSET)
        """Between all views of all clips. The clips themselves come first."""
        self._factored: tuple[np.ndarray, Tensor] | None = None

    def fitted(self, labels: np.ndarray, classes: int, scale: float) -> Ridge:
        rows, factor, targets = self._system(labels, classes)
        duals = torch.zeros(len(self._features), classes)
        duals[rows] = scale * torch.cholesky_solve(targets, factor)
        weight = product(duals.T.contiguous(), self._features).T.contiguous()
        return Ridge(self._descriptors, weight.half(), _OFFSET * duals.sum(dim=0))

    def left_out(self, labels: np.ndarray, classes: int, groups: np.ndarray) -> np.ndarray:
        """The scores of the labelled clips, each from the fit without the clip's whole group."""
        rows, factor, targets = self._system(labels, classes)
        inverse = torch.cholesky_inverse(factor)
        duals, scores = inverse @ targets, targets.clone()
        of_rows = np.tile(groups, self._views)[rows]
        order = np.argsort(of_rows, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(of_rows[order])) + 1):
            scores[own] -= torch.linalg.solve(inverse[own[:, None], own], duals[own])
        return scores[: (labels >= 0).sum()].numpy()

    def _system(self, labels: np.ndarray, classes: int) -> tuple[np.ndarray, Tensor, Tensor]:
        of_rows = np.tile(labels, self._views)
        rows = np.flatnonzero(of_rows >= 0)
        if not (self._factored and np.array_equal(self._factored[0], rows)):
            places = torch.from_numpy(rows)
            gram = self._gram.index_select(0, places).index_select(1, places)
            gram.diagonal().add_(_PENALTY * self._views)
            self._factored = rows, torch.linalg.cholesky(gram)
        return rows, self._factored[1], _targets(of_rows[rows], classes)


def _targets(labels: np.ndarray, classes: int) -> Tensor:
    """A rare class has a higher target, which makes up for the clips that it lacks."""
    heights = torch.tensor(np.bincount(labels)[labels] ** -_RARE_CLASS_POWER, dtype=torch.float32)
    targets = (
        functional.one_hot(torch.tensor(labels), classes) * (heights / heights.mean())[:, None]
    )
    return targets - targets.mean(dim=1, keepdim=True)


def _gram_of(features: Tensor, spread: Spread) -> Tensor:
    """It is symmetric, so half of it is worked out."""
    gram = torch.empty(len(features), len(features))

    def fill(start: int) -> None:
        band = slice(start, start + _GRAM_ROWS)
        gram[band, start:] = product(features[band], features[start:].T)
        gram[band.stop :, band] = gram[band, band.stop :].T

    list(spread(fill, range(0, len(features), _GRAM_ROWS)))
    return gram
