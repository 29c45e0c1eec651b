"""The Optuna space of tree structures.

TPE slows as trials pile up, so a trial is not one tree: it chooses a starting tree, an order of
attributes and a mix of edits, and then climbs through a batch of edited trees.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from random import Random

import numpy as np
import optuna

from search_spaces import builders
from search_spaces.attributes import Attributes
from search_spaces.builders import Builder
from search_spaces.tree import Classes, Tree

_LINKAGES = ("ward", "average", "complete")
_EDITS = ("regraft", "rotate", "rebuild")
# Around a good tree most neighbours are soon known, so an edit goes on until it finds a new one.
_LONGEST_CHAIN = 6


@dataclass(kw_only=True)
class StructureSpace:
    top: Tree
    """The part that is fixed. Its multi-class leaves are searched."""
    attributes: Attributes
    distances: np.ndarray
    """Between classes: small for those that are confused."""
    cost: Callable[[Tree], float]
    edits_per_trial: int
    seed: int
    costs: dict[Tree, float] = field(default_factory=dict)
    """Every tree scored so far."""

    def starts(self) -> list[str]:
        named = ["paper", "attributes"] if self.attributes.values else []
        return ["clustered", *named, "random", "best"]

    def first_trials(self) -> list[dict[str, str]]:
        return [{"start": start, "linkage": "ward"} for start in self.starts()]

    def add_trial(self, study: optuna.Study, out_of_time: Callable[[], bool] = bool) -> None:
        known, trial = len(self.costs), study.ask()
        tree = self.run(trial, out_of_time)
        trial.set_user_attr("tree", tree.to_nested())
        trial.set_user_attr("trees_scored", len(self.costs) - known)
        study.tell(trial, self.score(tree))

    def run(self, trial: optuna.Trial, out_of_time: Callable[[], bool] = bool) -> Tree:
        """The best tree that this trial's choices lead to."""
        random = Random(f"{self.seed} {trial.number}")
        linkage = trial.suggest_categorical("linkage", _LINKAGES)
        cluster = self._clusterers[linkage]
        ranks = {
            name: trial.suggest_float(f"attribute_rank.{number}", 0, 1)
            for number, name in enumerate(self.attributes.values)
        }
        order = sorted(ranks, key=ranks.__getitem__)
        by_attributes = cache(
            partial(builders.attribute_tree, attributes=self.attributes, order=order, rest=cluster)
        )
        starts: dict[str, Builder] = {
            "clustered": cluster,
            "paper": partial(builders.paper_tree, attributes=self.attributes, rest=cluster),
            "attributes": by_attributes,
            "random": partial(builders.random_tree, random=random),
            "best": partial(self._best_subtree, otherwise=cluster),
        }
        start = starts[trial.suggest_categorical("start", self.starts())]
        weights = [trial.suggest_float(f"edit_weight.{name}", 0.05, 1) for name in _EDITS]
        edits = (
            builders.regraft,
            builders.rotate,
            partial(builders.rebuild, builder=by_attributes),
        )

        groups = builders.open_groups(self.top)
        tree = self.top
        for group in groups:
            tree = builders.replace_subtree(tree, group, lambda old: start(old.classes))
        best = self.score(tree)
        for _ in range(self.edits_per_trial if groups else 0):
            if out_of_time():
                break
            edited = tree
            for _ in range(_LONGEST_CHAIN):
                [group] = random.choices(groups, [len(group) for group in groups])
                [edit] = random.choices(edits, weights)
                edited = builders.replace_subtree(edited, group, partial(edit, random=random))
                if edited not in self.costs or self.costs[edited] < best:
                    break
            if (cost := self.score(edited)) <= best:
                tree, best = edited, cost
        return tree

    def score(self, tree: Tree) -> float:
        if (cost := self.costs.get(tree)) is None:
            cost = self.costs[tree] = self.cost(tree)
        return cost

    @cached_property
    def _clusterers(self) -> dict[str, Builder]:
        cluster = partial(builders.clustered_tree, distances=self.distances)
        return {linkage: cache(partial(cluster, linkage=linkage)) for linkage in _LINKAGES}

    def _best_subtree(self, group: Classes, otherwise: Builder) -> Tree:
        if not self.costs:
            return otherwise(group)
        best, _ = min(self.costs.items(), key=lambda item: item[1])
        return next(tree for tree in best.subtrees() if tree.classes == group)
