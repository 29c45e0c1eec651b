"""What votes in a tree, and the clips that judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch

from search_spaces.spec import Metric
from trainables.backbones.catalog import build_network
from trainables.cost import operations
from trainables.graph import Skeleton
from trainables.network import Architecture
from trainables.ridge import Ridge
from trainables.scoring import score
from treesearch.evaluation.calibration import calibrated_losses
from treesearch.evaluation.metrics import some_of
from treesearch.model.preprocessing import STORED_FRAMES
from treesearch.search.context import FoldContext, Member

RIDGE = "ridge"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Voter:
    """A network or the ridge model, with what it made of the clips at hand."""

    key: str
    logits: np.ndarray
    seconds: float
    """Of training."""
    operations: int
    """To score one clip."""
    member: Member | None = None
    ridge: Ridge | None = None

    @classmethod
    def of_network(cls, member: Member, skeleton: Skeleton) -> Voter:
        return cls(
            key=member.trained.key,
            logits=member.trained.scores.logits,
            seconds=member.trained.seconds,
            operations=network_operations(member.job.architecture, skeleton),
            member=member,
        )

    @classmethod
    def of_ridge(cls, context: FoldContext, train: str) -> list[Voter]:
        """The ridge model that has learned the subset `train`, if the search has one."""
        if not context.ridge:
            return []
        fit = context.ridge.result().fits[train]
        work = operations(lambda: fit.model.logits(_any_clip(fit.model.skeleton)))
        return [
            cls(
                key=RIDGE, logits=fit.logits, seconds=fit.seconds, operations=work, ridge=fit.model
            )
        ]

    @property
    def network(self) -> Member:
        assert self.member
        return self.member


@dataclass(frozen=True)
class Validation:
    """The clips that every choice is made on: all of a small validation set, or a sample."""

    places: np.ndarray
    """Within the validation set."""
    labels: np.ndarray
    groups: np.ndarray
    metric: Metric = "log_loss"

    @classmethod
    def of(cls, context: FoldContext) -> Validation:
        rows = context.clips.subsets[context.subsets.val]
        places = some_of(context.clips.labels[rows])
        some = rows[places]
        return cls(places, context.clips.labels[some], context.groups[some], context.spec.metric)

    @cached_property
    def units(self) -> np.ndarray:
        """One person's takes of one action are so alike that they are one piece of evidence."""
        return np.unique(np.c_[self.groups, self.labels], axis=0, return_inverse=True)[1].ravel()

    def logits(self, voter: Voter) -> np.ndarray:
        return voter.logits[self.places]

    def losses(self, voter: Voter) -> np.ndarray:
        return calibrated_losses(self.logits(voter), self.labels)

    def ranked(self, voters: Sequence[Voter]) -> list[Voter]:
        """Best first, by the search's metric."""
        return sorted(voters, key=lambda voter: self.judged(voter.logits).mean())

    def judged(self, logits: np.ndarray) -> np.ndarray:
        """Each clip's loss by the search's metric, from the whole validation set's logits."""
        return calibrated_losses(logits[self.places], self.labels, self.metric)


@cache
def network_operations(architecture: Architecture, skeleton: Skeleton) -> int:
    with torch.random.fork_rng(devices=[]):
        network = build_network(skeleton, architecture, 2)
    return operations(lambda: score(network, _any_clip(skeleton)))


def _any_clip(skeleton: Skeleton) -> torch.Tensor:
    return torch.ones(1, STORED_FRAMES, skeleton.people, skeleton.joints, skeleton.dimensions)
