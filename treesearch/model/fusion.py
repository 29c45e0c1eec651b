"""Sends clips down a tree: asks voters until each clip is sure, and decides at every node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from search_spaces.tree import Classes, Split, Tree, classes_of
from treesearch.model.paths import can_decide, paths_of
from treesearch.model.stackers import LEAST_LOG_PROBABILITY, Stacker

Ask = Callable[[np.ndarray], np.ndarray]
"""Runs one model on the clips with these numbers, and gives their logits."""

_ALONE = ("soft", "hard")
# One voter is surely wrong far more often than two are, so it needs so many times the odds.
_LONE_VOTER_ODDS = 4
# Below this many, as for one clip, a call to NumPy costs more than its arithmetic.
_FEW_VALUES = 256


@dataclass(frozen=True, slots=True, kw_only=True)
class Fusion:
    method: str
    """Under `vote`, a node's own and its ancestors' networks vote beside the voters, and
    probabilities multiply down the tree. Under `soft`, a node with a network decides alone, and
    `hard` then follows the likelier child. Any other is a stacker of the nodes' votes."""
    mixtures: Sequence[Sequence[float]]
    """The weights of the voters' logits once one voter has been asked, once two have, and so on.
    They include the temperature."""
    sureness: float | None = None
    """A clip asks no further model once every turn on its path is this likely. None: it asks
    them all."""
    node_weights: Sequence[float] = ()
    """Of each node network, beside 1 for the voters together."""
    temperature: float = 1.0
    """Of node networks and heads."""
    head_weight: float = 0.0

    @property
    def votes(self) -> bool:
        return self.method not in _ALONE

    def sureness_after(self, voters: int) -> float | None:
        """What a clip needs in order to stop, once it has asked so many voters."""
        if self.sureness is None:
            return None
        odds = self.sureness * (_LONE_VOTER_ODDS if voters == 1 else 1)
        return odds / (odds + 1 - self.sureness)


@dataclass(frozen=True, slots=True, kw_only=True)
class Panel:
    """The models that some clips may ask."""

    clips: int
    voters: Sequence[Ask]
    """Each knows every class. They are asked in this order."""
    networks: Mapping[Split, Ask]
    """The nodes' own, by the classes behind each of their outputs."""
    heads: Mapping[Classes, np.ndarray] = field(default_factory=dict)
    """Logits of the linear heads that a model of format 1 has at every node."""


@dataclass(frozen=True, slots=True)
class Routing:
    tree: Tree
    decisions: Mapping[Split, np.ndarray]
    """(clips, children) log-probabilities at each node."""
    asked: np.ndarray
    """(clips, voters and then node networks): the models that each clip ran."""
    stacked: np.ndarray | None = None
    """A stacker's log-probabilities."""

    def log_probabilities(self) -> np.ndarray:
        """(clips, classes): the stacker's, or the product along each class's path."""
        return self._along_paths(self.decisions) if self.stacked is None else self.stacked

    def score_vector(self, kind: str) -> np.ndarray:
        """What a stacker reads: every side of every node. Attention adds logarithms."""
        sides = np.concatenate(list(self.decisions.values()), axis=1)
        return sides.clip(min=LEAST_LOG_PROBABILITY) if kind == "attention" else np.exp(sides)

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
        totals = np.zeros((len(self.tree.classes), len(self.asked)))
        for split, value in values.items():
            for child, classes in enumerate(split):
                totals[list(classes)] += value[:, child]
        return totals.T


@dataclass(frozen=True, slots=True)
class _NodeVote:
    groups: Split
    weight: float
    asked: np.ndarray
    logits: np.ndarray
    """Zero for the clips that did not ask."""


def route(tree: Tree, panel: Panel, fusion: Fusion, stacker: Stacker | None = None) -> Routing:
    pooled, asked, unsure = ask_voters(tree, panel, fusion)
    votes = []
    for (groups, ask), weight in zip(panel.networks.items(), fusion.node_weights, strict=True):
        wanted = (unsure & paths_of(tree).turns_decided_by(groups)).any(axis=1)
        logits = np.zeros((panel.clips, len(groups)))
        if wanted.any():
            logits[wanted] = ask(np.flatnonzero(wanted)) / fusion.temperature
        votes.append(_NodeVote(groups, weight, wanted, logits))
    routing = Routing(
        tree,
        {split: _decision(split, pooled, votes, panel, fusion) for split in tree.splits()},
        np.column_stack([asked, *(vote.asked for vote in votes)]),
    )
    if not stacker:
        return routing
    return replace(routing, stacked=log_softmax(stacker(routing.score_vector(stacker.kind))))


def ask_voters(
    tree: Tree, panel: Panel, fusion: Fusion
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each clip's pooled logits, the voters that it asked, and the turns still unsure."""
    paths, rows = paths_of(tree), np.arange(panel.clips)
    pooled = np.empty((panel.clips, len(tree.classes)))
    asked = np.zeros((panel.clips, len(panel.voters)), bool)
    unsure = np.ones((panel.clips, len(paths.nodes)), bool)
    heard: list[np.ndarray] = []
    for number, (ask, weights) in enumerate(zip(panel.voters, fusion.mixtures, strict=True)):
        heard.append(ask(rows))
        asked[rows, number] = True
        pooled[rows] = mixed(heard, weights)
        if (sureness := fusion.sureness_after(number + 1)) is not None:
            unsure[rows] = paths.unsure(np.exp(log_softmax(pooled[rows])), sureness)
            going_on = unsure[rows].any(axis=1)
            if not going_on.any():
                break
            rows, heard = rows[going_on], [logits[going_on] for logits in heard]
    return pooled, asked, unsure


def mixed(logits: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    return np.tensordot(weights, logits, axes=1)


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


def outputs_for(classes: Classes, groups: Split) -> list[int]:
    """A network's output for each of these classes."""
    output = {label: number for number, group in enumerate(groups) for label in group}
    return [output[label] for label in classes]


def _decision(
    split: Split, pooled: np.ndarray, votes: Sequence[_NodeVote], panel: Panel, fusion: Fusion
) -> np.ndarray:
    classes, sides = classes_of(split), columns_of(split)
    head = panel.heads[classes] / fusion.temperature if panel.heads else pooled[:, classes]
    if not fusion.votes:
        own = {vote.groups: vote.logits for vote in votes}
        if split in own:
            return log_softmax(own[split])
        return decide(own.get(one_each(classes), head), sides)
    total = pooled[:, classes] + fusion.head_weight * head
    weight = np.full((panel.clips, 1), 1 + fusion.head_weight)
    votes = [vote for vote in votes if can_decide(vote.groups, split)]
    # Nested networks start from one encoder, so together they count as one.
    count = np.maximum(sum(vote.asked.astype(int) for vote in votes), 1)
    for vote in votes:
        share = (vote.weight * vote.asked / count)[:, None]
        total += share * vote.logits[:, outputs_for(classes, vote.groups)]
        weight += share
    return decide(total / weight, sides)


def _logsumexp(logits: np.ndarray) -> np.ndarray:
    if logits.size < _FEW_VALUES:
        return np.logaddexp.reduce(logits, axis=1)
    peak = logits.max(axis=1)
    return peak + np.log(np.exp(logits - peak[:, None]).sum(axis=1))
