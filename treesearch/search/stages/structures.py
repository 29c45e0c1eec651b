"""Stage 2: Optuna searches trees, scored with heads on the best encoder's cached features."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from search_spaces.attributes import Attributes
from search_spaces.builders import open_groups
from search_spaces.spec import StructuresSection
from search_spaces.structure import StructureSpace
from search_spaces.studies import completed
from search_spaces.tree import Split, Tree, classes_of, from_nested
from trainables.trained import Trained
from treesearch.evaluation.calibration import flat_temperature
from treesearch.evaluation.metrics import clip_losses, some_of
from treesearch.model.fusion import columns_of, decide
from treesearch.search.context import FoldContext
from treesearch.search.heads import HeadFitter
from treesearch.workspace.record import TreePlan

# Softer probabilities show near misses too, of which a small validation set has more than errors.
_SOFTENING = 1.5


class TreeScorer:
    """A tree's cost is a sum over its splits, each of which is worked out once.

    A split costs the validation log-loss of its head, counted again by the share of the classes
    beneath it: a confusion left to a small node can be handed to a cheap specialist. A
    good encoder leaves few confusions, so that alone would pair the easy classes at random: a
    split also costs its depth, the distances between its classes, and having no name.
    """

    def __init__(
        self, encoder: Trained, labels: np.ndarray, attributes: Attributes, spec: StructuresSection
    ) -> None:
        kept = some_of(labels)
        self._features, self._labels = encoder.scores.features[kept], labels[kept]
        self._encoder, self._attributes, self._spec = encoder, attributes, spec
        self._class_count = len(encoder.groups)
        self._heads = HeadFitter(encoder)
        self._root = self._heads.fit(tuple(range(self._class_count)))
        self._temperature = _SOFTENING * flat_temperature(self._root(self._features), self._labels)
        self.distances = self._class_distances()
        self._split_cost = cache(self._work_out)

    def __call__(self, tree: Tree) -> float:
        return sum(map(self._split_cost, tree.splits()))

    def _class_distances(self) -> np.ndarray:
        """Between classes, from how far their clips are taken for each other. The mean is 1."""
        features = np.concatenate([self._features, self._encoder.sample_features])
        labels = np.concatenate([self._labels, self._encoder.sample_labels])
        chances = softmax(self._root(features) / (2 * self._temperature), axis=1)
        members = labels == np.arange(self._class_count)[:, None]
        confusion = members @ chances / np.maximum(members.sum(axis=1, keepdims=True), 1)
        distances = -np.log((confusion + confusion.T) / 2 + 1e-12).clip(max=-1e-6)
        np.fill_diagonal(distances, 0)
        return distances / _mean_between(distances)

    def _work_out(self, split: Split) -> float:
        classes = classes_of(split)
        side_of = np.full(self._class_count, -1)
        for side, members in enumerate(split):
            side_of[list(members)] = side
        sides = side_of[self._labels]
        logits = self._heads.fit(classes)(self._features[sides >= 0]) / self._temperature
        loss = clip_losses(decide(logits, columns_of(split)), sides[sides >= 0]).sum() / len(sides)
        share = len(classes) / self._class_count
        named = self._attributes.side_names(split) is not None
        # Shares add up to the mean depth, which is about log2(classes) in a balanced tree.
        upkeep = self._spec.depth_weight + (0 if named else self._spec.named_weight)
        upkeep += self._spec.cohesion_weight * _mean_between(
            self.distances[np.ix_(classes, classes)]
        )
        return float(loss * (1 + share) + upkeep * share / math.log2(self._class_count))


def _mean_between(distances: np.ndarray) -> float:
    return float(distances.sum()) / (distances.size - len(distances))


def search_structures(context: FoldContext, plan: TreePlan, encoder: Trained) -> None:
    spec, taxonomy = context.spec.structures, context.taxonomy
    if _is_fixed(context):
        return

    def out_of_time() -> bool:
        return context.stopping.is_set() or context.clock.used >= plan.ends["structures"]

    with threadpool_limits(1):  # The matrices are too small to share out.
        scorer = TreeScorer(
            encoder, context.labels(context.subsets.val), taxonomy.attributes, spec
        )
        space = StructureSpace(
            top=taxonomy.top,
            attributes=taxonomy.attributes,
            distances=scorer.distances,
            cost=scorer,
            edits_per_trial=spec.edits_per_trial,
            seed=context.spec.seed,
        )
        starts = space.first_trials()
        study = context.study(_study_name(context, encoder), starts, startup_trials=len(starts))
        earlier = completed(study)
        for done in earlier:
            space.score(from_nested(done.user_attrs["tree"]))
        for number in range(len(earlier), spec.trials):
            if number and out_of_time():
                break
            space.add_trial(study, out_of_time)


def finalists(context: FoldContext, encoder: Trained) -> tuple[Sequence[Tree], int]:
    """The best distinct trees, best first, then the one with most named splits; and how many
    trees were scored to find them."""
    if _is_fixed(context):
        return [context.taxonomy.top], 1
    trials = completed(context.study(_study_name(context, encoder), [], startup_trials=0))
    trees = dict.fromkeys(from_nested(trial.user_attrs["tree"]) for trial in trials)
    scored = sum(trial.user_attrs["trees_scored"] for trial in trials)
    most_named = max(trees, key=context.taxonomy.attributes.named_share)
    best = list(trees)[: context.spec.structures.finalists]
    return best + [most_named] * (most_named not in best), scored


def _is_fixed(context: FoldContext) -> bool:
    return context.spec.structures.multiclass_leaves or not open_groups(context.taxonomy.top)


def _study_name(context: FoldContext, encoder: Trained) -> str:
    """Costs on another encoder's features would not compare."""
    return f"{context.name}/structures/{encoder.key}"
