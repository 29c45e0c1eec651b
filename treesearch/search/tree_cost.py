"""What a tree's structure changes, as one number for the structure search to lower."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import softmax

from search_spaces.attributes import Attributes
from search_spaces.spec import StructuresSection
from search_spaces.tree import Split, Tree, classes_of
from treesearch.model.fusion import one_each
from treesearch.model.paths import vagueness

# Softer probabilities show near misses too, of which a small sample has more than errors.
_SOFTENING = 1.25
_DISTANCE_SOFTENING = 3.0
# A wrong answer counts as so many answers of "any class". Users ask for a range of accuracies.
_PENALTIES = np.array([3.0, 10.0, 30.0], np.float32)[:, None]
# Surer clips reach their class in any tree.
_MOST_UNSURE_CLIPS = 600
_SURENESS = 0.9
_CACHED_SPLITS = 20_000


@dataclass(frozen=True, slots=True)
class _SplitCost:
    fixed: float
    by_clip: np.ndarray
    """What an answer at the better side costs at each penalty, and last how sure the turn is.
    Over a tree's splits, the least of each counts."""


class TreeCost:
    """In validation log-loss, the sum of

    - the vagueness and errors of graded answers, beside those of plain refusal;
    - the price of the voters that unsure clips go on to ask;
    - depth, splits without a name, and the distances between the classes under each node, which
      place the classes that no clip confuses;
    - less what the nodes' own networks have been shown to save.

    Each split is worked out once, so an edited tree costs only its new splits.
    """

    def __init__(
        self,
        logits: np.ndarray,
        labels: np.ndarray,
        attributes: Attributes,
        spec: StructuresSection,
        *,
        gains: Mapping[Split, float] | None = None,
        asking_price: float = 0.0,
    ) -> None:
        """`logits` are calibrated and out of sample. `gains` are by a network's outputs."""
        self._attributes, self._spec, self._gains = attributes, spec, gains or {}
        self._clips, self._classes = logits.shape
        self._asking_price = asking_price
        self.distances = _class_distances(logits, labels)
        chances = softmax(logits / _SOFTENING, axis=1).astype(np.float32)
        order = chances.max(axis=1).argsort(kind="stable")
        unsure = order[: max(1, int((chances.max(axis=1) < 1 - 0.1 / _PENALTIES.max()).sum()))]
        self._unsure_share = len(unsure) / self._clips
        self._chances = chances[unsure[:: math.ceil(len(unsure) / _MOST_UNSURE_CLIPS)]].T.copy()
        self._likeliest = self._chances.argmax(axis=0)
        refusal = np.minimum(1, _PENALTIES * (1 - self._chances.max(axis=0)))
        self._refusal = max(float(refusal.mean()), 1e-6)
        self._of_split = lru_cache(_CACHED_SPLITS)(self._work_out)

    def __call__(self, tree: Tree) -> float:
        costs = list(map(self._of_split, tree.splits()))
        least = np.minimum.reduce([cost.by_clip for cost in costs])
        answers = float(np.minimum(least[:-1], 1).mean()) / self._refusal
        asking = self._unsure_share * float((least[-1] < _SURENESS).mean())
        fixed = sum(cost.fixed for cost in costs)
        return self._spec.vagueness_weight * answers + self._asking_price * asking + fixed

    def _work_out(self, split: Split) -> _SplitCost:
        spec, classes = self._spec, classes_of(split)
        masses = np.stack([self._chances[list(side)].sum(axis=0) for side in split])
        vague = vagueness(np.array([len(side) for side in split]), self._classes)[:, None, None]
        answers = (vague + _PENALTIES * (1 - masses[:, None])).min(axis=0)
        on_path = np.isin(self._likeliest, classes)
        sureness = np.where(on_path, masses.max(axis=0) / (masses.sum(axis=0) + 1e-12), 1)

        named = self._attributes.side_names(split) is not None
        upkeep = spec.depth_weight + (0 if named else spec.named_weight)
        upkeep += spec.cohesion_weight * _mean_between(self.distances[np.ix_(classes, classes)])
        # Over a tree, these shares add up to the mean depth: about log2(classes) if balanced.
        share = len(classes) / self._classes / math.log2(self._classes)
        gain = self._gains.get(split) or self._gains.get(one_each(classes), 0.0)
        return _SplitCost(upkeep * share - gain, np.vstack([answers, sureness], dtype=np.float32))


def _class_distances(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From how far the classes' clips are taken for each other. The mean is 1."""
    members = labels == np.arange(logits.shape[1])[:, None]
    chances = softmax(logits / _DISTANCE_SOFTENING, axis=1)
    confusion = members @ chances / np.maximum(members.sum(axis=1, keepdims=True), 1)
    distances = -np.log((confusion + confusion.T) / 2 + 1e-12).clip(max=-1e-6)
    np.fill_diagonal(distances, 0)
    return distances / _mean_between(distances)


def _mean_between(distances: np.ndarray) -> float:
    return float(distances.sum()) / (distances.size - len(distances))
