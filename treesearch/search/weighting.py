"""How much each voter's logits count. Evidence moves that from the plain average, and no more."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from treesearch.evaluation.calibration import flat_temperature
from treesearch.evaluation.metrics import clip_weights
from treesearch.model.fusion import log_softmax, mixed
from treesearch.search.voters import RIDGE, Validation, Voter

# The ridge model errs on other clips than the networks do, so it counts for more than one.
_RIDGE_SHARE = 1 / 3
# How far, in logarithms, a voter's weight is expected to lie from its plain share.
_SPREAD = 0.4
# A voter stays if it has this much of what the best one has over chance, in log-loss.
_LEAST_SKILL = 0.2


def competent(voters: Sequence[Voter], val: Validation) -> list[Voter]:
    """Without those that have hardly learned, such as a network that a busy machine starved."""
    chance = np.log(voters[0].logits.shape[1])
    skills = [chance - val.losses(voter).mean() for voter in voters]
    least = min(_LEAST_SKILL * max(skills), max(skills))
    return [voter for voter, skill in zip(voters, skills, strict=True) if skill >= least]


def fit_weights(voters: Sequence[Voter], val: Validation) -> np.ndarray:
    """The most probable weights, given the validation clips and a prior at the plain average."""
    logits = np.array([val.logits(voter) for voter in voters], float)
    plain = _plain_shares(voters) / [flat_temperature(own, val.labels) for own in logits]
    counted = clip_weights(val.metric, val.labels) / np.sqrt(np.bincount(val.units)[val.units])
    doubt = 1 / (len(val.labels) + 2)
    targets = np.full(logits.shape[1:], doubt / logits.shape[2])
    targets[np.arange(len(targets)), val.labels] += 1 - doubt

    def cost(moves: np.ndarray) -> tuple[float, np.ndarray]:
        """The last move is the temperature's, which is free."""
        weights = plain * np.exp(moves[:-1] + moves[-1])
        predicted = log_softmax(mixed(list(logits), weights.tolist()))
        errors = counted[:, None] * (np.exp(predicted) - targets)
        slopes = weights * np.tensordot(logits, errors)
        prior = moves[:-1] / _SPREAD**2
        total = prior @ moves[:-1] / 2 - counted @ (targets * predicted).sum(axis=1)
        return total, np.r_[slopes + prior, slopes.sum()]

    start = np.zeros(len(voters) + 1)
    moves = optimize.minimize(cost, start, jac=True, bounds=[(-3, 3)] * len(start)).x
    return plain * np.exp(moves[:-1] + moves[-1])


def fit_mixtures(voters: Sequence[Voter], val: Validation) -> list[list[float]]:
    """The weights of the first voter alone, of the first two, and so on."""
    return [fit_weights(voters[: count + 1], val).tolist() for count in range(len(voters))]


def _plain_shares(voters: Sequence[Voter]) -> np.ndarray:
    is_ridge = np.array([voter.key == RIDGE for voter in voters])
    ridge = max(_RIDGE_SHARE, 1 / len(voters)) * is_ridge.any()
    return np.where(is_ridge, ridge, (1 - ridge) / max(int((~is_ridge).sum()), 1))
