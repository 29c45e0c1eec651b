"""Stage 2: Optuna searches trees, scored on the voters' out-of-sample probabilities."""

from collections.abc import Mapping

from search_spaces.builders import open_groups
from search_spaces.structure import StructureSpace
from search_spaces.studies import completed
from search_spaces.tree import Split, Tree, from_nested
from trainables.job import digest
from treesearch.model.fusion import log_softmax
from treesearch.search.context import FoldContext
from treesearch.search.team import Team
from treesearch.search.tree_cost import TreeCost


class StructureStage:
    """Trees are scored anew whenever the nodes' networks change what a split is worth."""

    def __init__(self, context: FoldContext, team: Team) -> None:
        self._context, self._team = context, team
        self._scored: dict[str, int] = {}
        self._known: list[Tree] = []

    @property
    def trees_scored(self) -> int:
        return max(sum(self._scored.values()), 1)

    def search(self, gains: Mapping[Split, float], end: float) -> list[Tree]:
        """Every trial's tree, best first. At least one trial is run, however late it is."""
        context, spec, taxonomy = self._context, self._context.spec, self._context.taxonomy
        if spec.structures.multiclass_leaves or not open_groups(taxonomy.top):
            return [taxonomy.top]

        def out_of_time() -> bool:
            return context.stopping.is_set() or context.clock.used >= end

        cost = TreeCost(
            *self._team.out_of_sample(log_softmax(self._team.pooled())),
            taxonomy.attributes,
            spec.structures,
            gains=gains,
            asking_price=spec.fusion.cost_weight * (len(self._team.voters) - 1),
        )
        space = StructureSpace(
            top=taxonomy.top,
            attributes=taxonomy.attributes,
            distances=cost.distances,
            cost=cost,
            edits_per_trial=spec.structures.edits_per_trial,
            seed=spec.seed,
        )
        name = f"{context.name}/structures/{digest(self._team.key, sorted(gains.items()))}"
        starts = space.first_trials()
        study = context.study(name, starts, startup_trials=len(starts))
        earlier = completed(study)
        for tree in (*self._known, *(from_nested(done.user_attrs["tree"]) for done in earlier)):
            space.score(tree)
        for number in range(len(earlier), spec.structures.trials):
            if number and out_of_time():
                break
            space.add_trial(study, out_of_time)
        trials = completed(study)
        self._scored[name] = sum(trial.user_attrs["trees_scored"] for trial in trials)
        found = [*(from_nested(trial.user_attrs["tree"]) for trial in trials), *self._known]
        self._known = sorted(dict.fromkeys(found), key=space.score)
        return self._known


def finalists(context: FoldContext, trees: list[Tree]) -> list[Tree]:
    """The best of `trees`, then the one with most named splits."""
    most_named = max(trees, key=context.taxonomy.attributes.named_share)
    best = trees[: context.spec.structures.finalists]
    return best + [most_named] * (most_named not in best)
