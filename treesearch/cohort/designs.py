"""The search inside a fold: Optuna chooses what to fuse, and how, on out-of-sample scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import optuna

from search_spaces.studies import completed
from treesearch.cohort.endpoints import Fused
from treesearch.evaluation.significance import clearly_best

_PARTS = ("inputs", "scenes", "voters")


@dataclass(frozen=True, slots=True, kw_only=True)
class Design:
    inputs: tuple[str, ...]
    """Nodes, or for the baseline confounds."""
    fusion: str
    scenes: tuple[str, ...] = ()
    voters: tuple[int, ...] = ()
    """Which of the outcome's networks vote. They differ in their IAM and MS²L settings."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ChosenDesign:
    design: Design
    fused: Fused
    scored: int
    """How many designs were scored."""
    trials: int
    wanted_trials: int


def choose(
    whole: Design,
    fusions: Sequence[str],
    fuse: Callable[[Design], Fused],
    open_study: Callable[[list[dict[str, object]]], optuna.Study],
    trials: int,
    out_of_time: Callable[[], bool],
) -> ChosenDesign:
    """Search the parts of the `whole` design. It stands unless another is clearly better."""
    switches = [
        f"{part}.{number}"
        for part in _PARTS
        if len(options := getattr(whole, part)) > 1
        for number in range(len(options))
    ]
    fused = {whole: fuse(whole)}

    def scored(params: Mapping[str, object]) -> float:
        kept = {
            part: tuple(o for n, o in enumerate(options) if params.get(f"{part}.{n}")) or options
            for part in _PARTS
            for options in [getattr(whole, part)]
        }
        design = replace(whole, fusion=str(params["fusion"]), **kept)
        if design not in fused:
            fused[design] = fuse(design)
        return float(np.mean(fused[design].losses))

    everything: dict[str, object] = dict.fromkeys(switches, True)
    study = open_study([everything | {"fusion": fusion} for fusion in fusions])
    earlier = completed(study)
    for trial in earlier:
        scored(trial.params)
    done, wanted = len(earlier), min(trials, len(fusions) * 2 ** len(switches))
    while done < wanted and not out_of_time():
        asked = study.ask()
        asked.suggest_categorical("fusion", fusions)
        for switch in switches:
            asked.suggest_categorical(switch, (True, False))
        study.tell(asked, scored(asked.params))
        done += 1
    best = list(fused)[clearly_best([option.losses for option in fused.values()])]
    return ChosenDesign(
        design=best, fused=fused[best], scored=len(fused), trials=done, wanted_trials=wanted
    )
