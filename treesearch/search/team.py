"""A fold's voters together, and what they made of clips that they had not trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trainables.job import digest
from treesearch.evaluation.calibration import flat_temperature
from treesearch.evaluation.metrics import some_of
from treesearch.model.fusion import log_softmax, mixed
from treesearch.search.context import FoldContext, Member
from treesearch.search.voters import Validation, Voter
from treesearch.search.weighting import competent, fit_mixtures


@dataclass(frozen=True, slots=True, kw_only=True)
class Team:
    val: Validation
    voters: Sequence[Voter]
    """In the order that a clip asks them."""
    mixtures: Sequence[Sequence[float]]
    reserves: Sequence[Voter]
    """Encoders that do not vote, best first."""
    cross_fitted: tuple[np.ndarray, np.ndarray]
    """The ridge model's logits for training clips, each from a fit without the clip's subject,
    and the clips' labels. They add to the little that a validation set tells."""

    @classmethod
    def chosen(cls, context: FoldContext, encoders: Sequence[Member], count: int) -> Team:
        """The ridge model and the first `count` of `encoders`, if they have learned."""
        val = Validation.of(context)
        networks = [Voter.of_network(member, context.clips.skeleton) for member in encoders]
        ranked = val.ranked(
            competent([*networks[:count], *Voter.of_ridge(context, context.subsets.train)], val)
        )
        cheapest = min(voter.operations for voter in ranked)
        # Cheapest first, and of those that cost about the same, the better.
        first, *later = sorted(ranked, key=lambda v: round(math.log2(v.operations / cheapest)))
        # The ridge model differs most from a network, so it settles most of what that left open.
        later.sort(key=lambda voter: voter.ridge is None)
        return cls.of(context, [first, *later], networks[count:])

    @classmethod
    def of(cls, context: FoldContext, voters: Sequence[Voter], reserves: Sequence[Voter]) -> Team:
        val = Validation.of(context)
        nothing = voters[0].logits[:0], val.labels[:0]
        return cls(
            val=val,
            voters=voters,
            mixtures=fit_mixtures(voters, val),
            reserves=reserves,
            cross_fitted=context.ridge.result().cross_fitted if context.ridge else nothing,
        )

    @property
    def key(self) -> str:
        return digest([voter.key for voter in self.voters])

    @property
    def first_encoder(self) -> Voter | None:
        """The network that nodes start from."""
        return next((voter for voter in self.voters if voter.member), None)

    def temperature(self) -> float:
        """Of the first encoder, and so of the nodes."""
        first = self.first_encoder
        return flat_temperature(self.val.logits(first), self.val.labels) if first else 1.0

    def pooled(self, count: int | None = None) -> np.ndarray:
        """The validation logits of the first `count` voters together, or of all."""
        voters = self.voters[:count]
        return mixed(list(map(self.val.logits, voters)), self.mixtures[len(voters) - 1])

    def out_of_sample(self, validated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities and labels: the validation clips' `validated`, and the ridge's."""
        logits, labels = self.cross_fitted
        some = some_of(labels) if len(labels) else labels
        return (
            np.concatenate([validated, log_softmax(logits[some])]),
            np.concatenate([self.val.labels, labels[some]]),
        )
