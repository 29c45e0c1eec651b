"""Follows many clips down a tree at once: where they are unsure, and where they should stop."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from search_spaces.tree import Classes, Tree

Thresholds = Sequence[tuple[float, float]]
"""Rising (error penalty, the accuracy that it gave out of sample)."""


class Paths:
    """Nodes are numbered parents first, with the classes among them."""

    def __init__(self, tree: Tree) -> None:
        self.nodes = list(tree.subtrees())
        numbers = {node.classes: number for number, node in enumerate(self.nodes)}
        self.parents = np.zeros(len(self.nodes), int)
        self.members = np.zeros((len(tree.classes), len(self.nodes)), bool)
        """(classes, nodes): the nodes on each class's path."""
        for number, node in enumerate(self.nodes):
            self.members[list(node.classes), number] = True
            self.parents[[numbers[side] for side in node.split]] = number
        self.vagueness = vagueness(self.members.sum(axis=0), len(tree.classes))

    def unsure(self, probabilities: np.ndarray, sureness: float) -> np.ndarray:
        """(clips, nodes): the turns towards the likeliest class that are under `sureness`."""
        masses = self._masses(probabilities)
        on_path = self.members[probabilities.argmax(axis=1)]
        return on_path & (masses < sureness * masses[:, self.parents])

    def turns_decided_by(self, groups: Sequence[Classes]) -> np.ndarray:
        """(nodes,): the turns on which a network with these outputs has a vote."""
        decided = [can_decide(groups, node.split) for node in self.nodes]
        return np.array(decided)[self.parents] & (np.arange(len(self.nodes)) > 0)

    def stops(
        self, probabilities: np.ndarray, predicted: np.ndarray, penalties: Sequence[float]
    ) -> np.ndarray:
        """(penalties, clips): the node on the way to `predicted` that is the best answer.

        An answer costs its vagueness, and the penalty if it is wrong. So a clip turns only where
        it is sure enough for what the turn rules out.
        """
        doubt = 1 - self._masses(probabilities)
        doubt[:, 0] = 0
        allowed = np.where(self.members[predicted], self.vagueness, np.inf)
        return np.stack([(allowed + penalty * doubt).argmin(axis=1) for penalty in penalties])

    def stops_for(
        self,
        probabilities: np.ndarray,
        predicted: np.ndarray,
        accuracy: float,
        thresholds: Thresholds,
    ) -> np.ndarray:
        """The stops at the least penalty that reached `accuracy`; the root if none did."""
        enough = [penalty for penalty, reached in thresholds if reached >= accuracy]
        if not enough:
            return np.zeros(len(predicted), int)
        return self.stops(probabilities, predicted, enough[:1])[0]

    def _masses(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities @ self.members.astype(probabilities.dtype)


@lru_cache(maxsize=8)
def paths_of(tree: Tree) -> Paths:
    return Paths(tree)


def vagueness(sizes: np.ndarray | int, classes: int) -> np.ndarray:
    """0 for an answer of one class, and 1 for an answer of all."""
    return np.asarray(np.log(sizes) / np.log(classes))


def can_decide(groups: Sequence[Classes], split: Sequence[Classes]) -> bool:
    """Whether a network's outputs are the split's sides, or hold each of its classes alone."""
    alone = {group[0] for group in groups if len(group) == 1}
    return groups == split or all(label in alone for side in split for label in side)
