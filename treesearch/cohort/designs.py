"""The search inside a fold: Optuna chooses nodes, scenes and fusion on out-of-sample scores."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import optuna
from sklearn.utils.class_weight import compute_sample_weight

from search_spaces.studies import completed
from treesearch.cohort.participants import Cohort
from treesearch.evaluation.metrics import clip_losses
from treesearch.evaluation.significance import clearly_best
from treesearch.model.cohort_model import pool
from treesearch.model.stackers import Stacker, StackerKind
from treesearch.search.stacking import Stacking


@dataclass(frozen=True, slots=True)
class Design:
    nodes: tuple[str, ...]
    scenes: tuple[str, ...]
    fusion: StackerKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Fitted:
    design: Design
    stacker: Stacker
    log_odds: np.ndarray
    """For every participant: cross-fitted for those who trained it, and its own for the rest."""
    losses: np.ndarray
    """For those who trained it, with both labels weighing the same."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """All that one fold's choice may use. Only the labels of `train` are read."""

    cohort: Cohort
    labels: np.ndarray
    train: np.ndarray
    scores: Mapping[str, np.ndarray]
    """Each node's, for each clip."""
    window_counts: np.ndarray
    outcome_nodes: Collection[str]

    def pooled(self, nodes: Sequence[str], scenes: Sequence[str]) -> np.ndarray:
        means = np.stack(
            [*(self.scores[node] for node in nodes), np.ones(len(self.window_counts))]
        )
        counted = np.isin(self.cohort.scenes, scenes)
        return pool((means * self.window_counts).T, self.cohort.participant_of, counted)

    def fit(self, design: Design) -> Fitted:
        direct = np.isin(design.nodes, list(self.outcome_nodes))
        return self.fit_on(self.pooled(design.nodes, design.scenes), design, direct / len(direct))

    def fit_on(self, scores: np.ndarray, design: Design, lean: np.ndarray | None = None) -> Fitted:
        """`lean` is each score's weight before any label is seen."""
        lean = np.zeros(scores.shape[1]) if lean is None else lean
        stacking = Stacking(
            kind=design.fusion,
            nodes=np.arange(len(lean)),
            prior=np.outer(lean, (-0.5, 0.5)),
            balanced=True,
        )
        labels = self.labels[self.train]
        stacker, inner = stacking.fit(scores[self.train], labels, self.cohort.folds[self.train])
        logits = stacker(scores)
        logits[self.train] = inner
        losses = clip_losses(inner, labels) * compute_sample_weight("balanced", labels)
        return Fitted(design=design, stacker=stacker, log_odds=logits @ (-1, 1), losses=losses)


def choose(
    evidence: Evidence,
    fusions: Sequence[StackerKind],
    open_study: Callable[[list[dict[str, object]]], optuna.Study],
    trials: int,
    out_of_time: Callable[[], bool],
) -> tuple[Fitted, int]:
    """The design to use, and how many were scored.

    All nodes and scenes with the first fusion stand, unless another design is clearly better.
    """
    nodes, scenes = tuple(evidence.scores), tuple(evidence.cohort.scene_names)
    switches = {
        **{f"node.{number}": name for number, name in enumerate(nodes) if len(nodes) > 1},
        **{f"scene.{number}": name for number, name in enumerate(scenes) if len(scenes) > 1},
    }
    everything: dict[str, object] = dict.fromkeys(switches, True)
    plain = Design(nodes, scenes, fusions[0])
    fitted = {plain: evidence.fit(plain)}

    def scored(params: Mapping[str, object]) -> float:
        def kept(kind: str, names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(n for i, n in enumerate(names) if params.get(f"{kind}.{i}")) or names

        fusion = next(kind for kind in fusions if kind == params["fusion"])
        design = Design(kept("node", nodes), kept("scene", scenes), fusion)
        if design not in fitted:
            fitted[design] = evidence.fit(design)
        return float(fitted[design].losses.mean())

    study = open_study([everything | {"fusion": fusion} for fusion in fusions])
    earlier = completed(study)
    for done in earlier:
        scored(done.params)
    for _ in range(len(earlier), min(trials, len(fusions) * 2 ** len(switches))):
        if out_of_time():
            break
        trial = study.ask()
        trial.suggest_categorical("fusion", fusions)
        for switch in switches:
            trial.suggest_categorical(switch, (True, False))
        study.tell(trial, scored(trial.params))
    options = list(fitted.values())
    return options[clearly_best([option.losses for option in options])], len(options)
