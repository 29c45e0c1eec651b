"""The nested cross-validation: each fold chooses and fits a model and its baselines, which then
judge the participants whom it holds out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from trainables.job import digest
from treesearch.cohort.cross_fitting import CrossFittedNode
from treesearch.cohort.designs import ChosenDesign, Design, choose
from treesearch.cohort.endpoints import Endpoint, Fused, Judgements
from treesearch.cohort.folds import EXTERNAL
from treesearch.cohort.outer_fold import OuterFold
from treesearch.cohort.schedule import DESIGNS
from treesearch.search.context import Context
from treesearch.workspace.record import Plan

Shuffle = tuple[Endpoint, Mapping[str, CrossFittedNode]]
"""A shuffled outcome, and the nodes that were trained on it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Assessment:
    folds: Sequence[OuterFold]
    chosen: Sequence[ChosenDesign]
    """Both end with that of all the folds, which is the model that is saved."""
    held_out: Mapping[str, Judgements]
    """Of every participant, by the model and by each baseline that never trained on them."""
    shuffled_merits: Sequence[float]
    trials: int
    wanted_trials: int


def assess(
    context: Context, plan: Plan, last: OuterFold, shuffles: Sequence[Shuffle]
) -> Assessment:
    """`last` is the fold `EXTERNAL`. The shuffled outcomes get the very same treatment."""
    partition = last.cohort.partition
    folds = [*(replace(last, number=n) for n in range(len(partition.names))), last]
    tested = [fold for fold in folds if fold.test.any()]
    chooser = _Chooser(context, plan, len(folds) + len(tested) + len(shuffles) * len(folds[:-1]))
    chosen, classifiers = [], []
    for fold in folds:
        chosen.append(model := chooser.choose(fold, "nodes", fold.whole, fold.fuse_nodes))
        if fold.test.any():
            classifiers.append({"model": model.fused} | _baselines(fold, model, chooser))

    def held_out(by_fold: Sequence[Fused]) -> Judgements:
        return Judgements.picked([fused.judged for fused in by_fold], partition.fold_of)

    merits, inside = [], ~partition.external
    for number, (endpoint, nodes) in enumerate(shuffles, start=1):
        by_fold = [
            chooser.choose(own, f"shuffle{number}", own.whole, own.fuse_nodes).fused
            for own in (replace(fold, endpoint=endpoint, nodes=nodes) for fold in folds[:-1])
        ]
        merits.append(endpoint.where(inside).merit(held_out(by_fold).scores[inside]))
    return Assessment(
        folds=folds,
        chosen=chosen,
        held_out={name: held_out([own[name] for own in classifiers]) for name in classifiers[0]},
        shuffled_merits=merits,
        trials=sum(choice.trials for choice in chooser.choices),
        wanted_trials=sum(choice.wanted_trials for choice in chooser.choices),
    )


def held_out_scores(
    folds: Sequence[OuterFold], scores: Callable[[OuterFold], np.ndarray]
) -> np.ndarray:
    """Each participant's row of `scores`, from the fold that holds them out."""
    fold_of = folds[0].cohort.partition.fold_of
    return np.stack([scores(fold) for fold in folds])[fold_of, np.arange(len(fold_of))]


class _Chooser:
    """Gives each of so many searches of designs an equal share of the stage's time."""

    def __init__(self, context: Context, plan: Plan, searches: int) -> None:
        self._context, self._plan, self._searches = context, plan, searches
        self.choices: list[ChosenDesign] = []

    def choose(
        self, fold: OuterFold, purpose: str, whole: Design, fuse: Callable[[Design], Fused]
    ) -> ChosenDesign:
        context, plan, now = self._context, self._plan, self._context.clock.used
        end = now + (plan.ends[DESIGNS] - now) / (self._searches - len(self.choices))
        name = "all" if fold.number == EXTERNAL else f"fold{fold.number + 1}"
        # Losses on other nodes, or on the networks of a longer training, would not compare.
        title = f"{name}/{purpose}/{digest(asdict(whole), plan.trial_steps)[:8]}"
        self.choices.append(
            choose(
                whole,
                fold.endpoint.fusions,
                fuse,
                lambda first: context.study(title, first, startup_trials=10),
                context.spec.study.trials,
                lambda: context.clock.used > end,
            )
        )
        return self.choices[-1]


def _baselines(fold: OuterFold, model: ChosenDesign, chooser: _Chooser) -> dict[str, Fused]:
    """The confounds get the same search, fusions, calibration and threshold as the nodes.

    `flat` is the best single voter for the outcome, and `flat_ensemble` all of them.
    """
    whole = fold.whole
    every = Design(inputs=tuple(c.name for c in fold.confounds), fusion=whole.fusion)
    confounds = chooser.choose(fold, "confounds", every, fold.fuse_confounds)
    direct = tuple(name for name, node in fold.nodes.items() if node.kind == "outcome")
    singles = (
        fold.fuse_nodes(replace(whole, inputs=(name,), voters=(voter,)))
        for name in direct
        for voter in range(len(fold.nodes[name].voters))
    )
    return {
        "confounds": confounds.fused,
        "both": fold.fuse_confounds(confounds.design, model.fused),
        "adjusted": fold.fuse_adjusted(model.design),
        "flat": min(singles, key=lambda fused: fused.losses.mean()),
        "flat_ensemble": fold.fuse_nodes(replace(whole, inputs=direct)),
    }
