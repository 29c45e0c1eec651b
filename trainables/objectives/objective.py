"""The loss of one batch: from its labels, from MS²L, or from both."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from trainables.acceleration import half_precision
from trainables.augmentation import Augmentation, random_view, swap_people
from trainables.cuda_graph import Number
from trainables.graph import Skeleton
from trainables.network import Network
from trainables.objectives.ms2l import VIEWS, Ms2l, Pretext
from trainables.schedules import loss_weights


class Objective:
    def __init__(
        self,
        network: Network,
        skeleton: Skeleton,
        augmentation: Augmentation,
        ms2l: Ms2l | None,
        label_smoothing: float | None,
    ) -> None:
        """Without `label_smoothing` the labels are not used, as in pre-training."""
        self._network, self._skeleton = network, skeleton
        self._augmentation, self._label_smoothing = augmentation, label_smoothing
        self._fade_share = ms2l.fade_share if ms2l else 0.0
        self.pretext = Pretext(network, ms2l) if ms2l else None

    def weights(self, progress: float) -> tuple[float, ...]:
        """Of the labels and of MS²L, or none where only the labels count."""
        labels, pretext = loss_weights(progress, self._fade_share)
        return (labels, pretext) if self.pretext and pretext else ()

    def loss(
        self, clips: Tensor, targets: Tensor, weights: Sequence[Number], generator: torch.Generator
    ) -> Tensor:
        """`clips` are as stored. `generator` draws their augmentations."""
        network = self._network

        def view(of: Tensor, settings: Augmentation) -> tuple[Tensor, Tensor]:
            return random_view(of, self._skeleton, network.architecture, settings, generator)

        first, swapped = view(clips, self._augmentation)
        if network.architecture.focus == "difference":
            targets = torch.where(swapped, 1 - targets, targets)
        if not (self.pretext and weights):
            with half_precision(clips.device):
                return self._label_loss(network.features(first), targets)
        # The views differ in all but the people's order, on which a label may depend.
        clips = swap_people(clips, swapped)
        unswapped = replace(self._augmentation, swap_people=False)
        views = [first, *(view(clips, unswapped)[0] for _ in range(VIEWS - 1))]
        with half_precision(clips.device):
            features, loss = self.pretext(network, views, generator)
            if self._label_smoothing is None:
                return loss
            label_weight, pretext_weight = weights
            return label_weight * self._label_loss(features, targets) + pretext_weight * loss

    def _label_loss(self, features: Tensor, targets: Tensor) -> Tensor:
        logits = self._network.head(features)
        return functional.cross_entropy(
            logits, targets, label_smoothing=self._label_smoothing or 0
        )
