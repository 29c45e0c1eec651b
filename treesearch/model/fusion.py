"""Turns the votes of networks and heads into a decision at each node, and those into a class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from search_spaces.tree import Classes, Split, Tree, classes_of
from treesearch.model.stackers import Stacker

Method = Literal["vote", "soft", "hard", "svm", "forest", "attention"]

_LEAST_LOG_PROBABILITY = -12.0
# Below this many, as for one clip, a call to NumPy costs more than its arithmetic.
_FEW_VALUES = 256


@dataclass(frozen=True, slots=True, kw_only=True)
class Fusion:
    method: Method
    """`soft` multiplies the nodes' own probabilities down the tree, `hard` follows the likelier
    child, and `vote` is `soft` with the encoders and the ancestors' networks voting too.
    The others are stackers, which classify the nodes' probabilities under `vote`."""
    head_weight: float = 0.0
    network_weight: float = 0.0
    """In a vote, beside 1 for the encoders together."""
    temperature: float = 1.0

    @property
    def votes(self) -> bool:
        return self.method not in ("soft", "hard")


@dataclass(frozen=True, slots=True)
class Head:
    """A linear classifier of one node's classes, on the first encoder's features."""

    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weight.astype(np.float32) + self.bias


@dataclass(frozen=True, slots=True, kw_only=True)
class Votes:
    """What a tree's networks made of some clips."""

    encoders: Sequence[np.ndarray]
    """(clips, classes) logits of each."""
    features: np.ndarray
    """Of the first encoder."""
    heads: Mapping[Classes, Head]
    networks: Mapping[Split, np.ndarray]
    """Logits of the nodes' own networks, by the classes behind each of their outputs."""


@dataclass(frozen=True, slots=True)
class Routing:
    tree: Tree
    decisions: Mapping[Split, np.ndarray]
    """(clips, children) log-probabilities at each node."""
    stacked: np.ndarray | None = None
    """A stacker's log-probabilities."""

    def log_probabilities(self) -> np.ndarray:
        """(clips, classes): the stacker's, or the product along each class's path."""
        return self._along_paths(self.decisions) if self.stacked is None else self.stacked

    def score_vector(self, kind: str) -> np.ndarray:
        """What a stacker reads: every side of every node. Attention adds logarithms."""
        sides = np.concatenate(list(self.decisions.values()), axis=1)
        return sides.clip(min=_LEAST_LOG_PROBABILITY) if kind == "attention" else np.exp(sides)

    def scores(self, hard: bool) -> np.ndarray:
        """(clips, classes), greatest at the prediction. Hard routing counts the wrong turns."""
        if not hard:
            return self.log_probabilities()
        return self._along_paths(
            {
                split: -(np.arange(len(split)) != decision.argmax(axis=1)[:, None]).astype(float)
                for split, decision in self.decisions.items()
            }
        )

    def _along_paths(self, values: Mapping[Split, np.ndarray]) -> np.ndarray:
        totals = np.zeros((len(self.tree.classes), len(values[self.tree.split])))
        for split, value in values.items():
            for child, classes in enumerate(split):
                totals[list(classes)] += value[:, child]
        return totals.T


Evidence = dict[Split, tuple[np.ndarray, Split]]
"""For each node, its voters' mean logits and the columns of them that stand for each child."""


def gather(tree: Tree, votes: Votes, fusion: Fusion) -> Evidence:
    encoders = np.mean(votes.encoders, axis=0)
    return {split: _node_evidence(split, votes, encoders, fusion) for split in tree.splits()}


def route(tree: Tree, evidence: Evidence, temperature: float) -> Routing:
    return Routing(
        tree,
        {
            split: decide(logits / temperature, sides)
            for split, (logits, sides) in evidence.items()
        },
    )


def fuse(tree: Tree, votes: Votes, fusion: Fusion, stacker: Stacker | None = None) -> Routing:
    routing = route(tree, gather(tree, votes, fusion), fusion.temperature)
    if not stacker:
        return routing
    return replace(routing, stacked=log_softmax(stacker(routing.score_vector(stacker.kind))))


def decide(logits: np.ndarray, sides: Split) -> np.ndarray:
    """The log-probability of each side: logsumexp of its columns, less that of them all."""
    return log_softmax(np.stack([_logsumexp(logits[:, side]) for side in sides], axis=1))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    return logits - _logsumexp(logits)[:, None]


@lru_cache(maxsize=1024)
def columns_of(split: Split) -> Split:
    """Where each side's classes stand among all the classes of the split."""
    position = {label: column for column, label in enumerate(classes_of(split))}
    return tuple(tuple(position[label] for label in side) for side in split)


def one_each(classes: Classes) -> Split:
    """The outputs of a class-aware network."""
    return tuple((label,) for label in classes)


def _node_evidence(
    split: Split, votes: Votes, encoders: np.ndarray, fusion: Fusion
) -> tuple[np.ndarray, Split]:
    classes, sides = classes_of(split), columns_of(split)
    head = votes.heads[classes]
    if not fusion.votes:
        if split in votes.networks:
            return votes.networks[split], one_each(tuple(range(len(split))))
        own = votes.networks.get(one_each(classes))
        return head(votes.features) if own is None else own, sides
    weighted = [(1.0, encoders[:, classes])]
    if fusion.head_weight:
        weighted.append((fusion.head_weight, head(votes.features)))
    networks = [
        logits[:, columns]
        for groups, logits in votes.networks.items()
        if (columns := _outputs_for(split, classes, groups))
    ]
    if networks:
        weighted.append((fusion.network_weight, np.mean(networks, axis=0)))
    total = np.sum([weight * logits for weight, logits in weighted], axis=0)
    return total / sum(weight for weight, _ in weighted), sides


def _outputs_for(split: Split, classes: Classes, groups: Split) -> list[int]:
    """A network's output for each of the split's classes, or none if it has no vote there."""
    output = {
        c: i for i, group in enumerate(groups) if groups == split or len(group) == 1 for c in group
    }
    return [output[label] for label in classes] if all(c in output for c in classes) else []


def _logsumexp(logits: np.ndarray) -> np.ndarray:
    if logits.size < _FEW_VALUES:
        return np.logaddexp.reduce(logits, axis=1)
    peak = logits.max(axis=1)
    return peak + np.log(np.exp(logits - peak[:, None]).sum(axis=1))
