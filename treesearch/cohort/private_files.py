"""The files of a result that point at people. They stay in the workspace."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from treesearch.cohort.assessment import Assessment
from treesearch.cohort.participants import Cohort
from treesearch.cohort.windowing import POSE_QUALITY
from treesearch.data.readers.times import frame_range
from treesearch.evaluation.metrics import clip_losses
from treesearch.evaluation.outcomes import BASELINES, CLASSIFIERS, Outcomes
from treesearch.workspace.cohort_result import TITLES
from treesearch.workspace.outputs import as_csv

PARTICIPANTS_FILE, TIMELINE_FILE, TIMELINE_PAGE = (
    "participants.csv",
    "timeline.csv",
    "timeline.html",
)

Row = dict[str, object]


def save_participants(cohort: Cohort, assessment: Assessment, results: Path) -> None:
    """Each one's held-out probability of the positive label, or of each label, or estimate."""
    endpoint, partition = cohort.endpoint, cohort.partition
    table: dict[str, list[Any]] = {
        "subject": [cohort.dataset.subjects[row] for row in cohort.first_rows],
        "label": [endpoint.classes[label] for label in endpoint.labels],
        "fold": [_fold_cell(cohort, fold) for fold in partition.fold_of],
    }
    for name in TITLES:
        predicted, observed, _ = endpoint.forecasts(assessment.held_out[name])
        table |= _columns(name, cohort, predicted.reshape(-1, endpoint.width))
    table["predicted"] = [endpoint.classes[n] for n in assessment.held_out["model"].predicted]
    table |= _columns("observed", cohort, observed.reshape(-1, endpoint.width).astype(float))
    for heading, values in zip(
        POSE_QUALITY, assessment.folds[0].confounds[-1].values.T, strict=True
    ):
        table[heading] = ["" if np.isnan(value) else round(value, 3) for value in values.tolist()]
    (results / PARTICIPANTS_FILE).write_text(as_csv(_rows(table)), encoding="utf-8")


def save_timeline(cohort: Cohort, assessment: Assessment, results: Path) -> None:
    """Each node's held-out score for each window, at its time in the recording."""
    from dashboards.cohort_timeline import render_timeline

    dataset, windows = cohort.dataset, assessment.folds[0].windows
    rows = cohort.rows[windows.clip_of]
    starts = np.array(list(_first_frames(cohort)))[windows.clip_of, None]
    seconds = (starts + windows.spans) / cohort.fps[windows.clip_of, None]
    fold_of = cohort.partition.fold_of[cohort.participant_of[windows.clip_of]]
    scores: dict[str, list[float]] = {}
    for name in assessment.folds[0].nodes:
        by_fold = np.stack([np.mean(f.window_scores(name), axis=0) for f in assessment.folds])
        scores |= _columns(name, cohort, by_fold[fold_of, np.arange(len(fold_of))])
    table = _rows(
        {
            "subject": [dataset.subjects[row] for row in rows],
            "clip": [dataset.clips[row] for row in rows],
            "scene": cohort.scenes[windows.clip_of].tolist(),
            "start": seconds[:, 0].round(2).tolist(),
            "end": seconds[:, 1].round(2).tolist(),
            **scores,
        }
    )
    (results / TIMELINE_FILE).write_text(as_csv(table), encoding="utf-8")
    (results / TIMELINE_PAGE).write_text(render_timeline(table, list(scores)), encoding="utf-8")


def save_outcomes(cohort: Cohort, assessment: Assessment, results: Path) -> Outcomes:
    """The cross-validated participants' outcomes, in the form that `compare` reads."""
    labels, partition = cohort.endpoint.labels, cohort.partition
    judged = {"fused": assessment.held_out["model"]} | dict(assessment.held_out)
    untested = np.full(len(labels), -1)
    outcomes = Outcomes(
        rows=cohort.first_rows,
        labels=labels,
        predicted=np.stack(
            [judged[n].predicted if n in judged else untested for n in CLASSIFIERS], axis=1
        ),
        losses=np.stack(
            [clip_losses(judged[n].log_probabilities, labels) for n in ("fused", *BASELINES)], 1
        ),
        confidence=np.exp(
            -clip_losses(judged["fused"].log_probabilities, judged["fused"].predicted)
        ),
    )
    for fold in range(len(partition.names)):
        outcomes.where(partition.fold_of == fold).save(results, "test", fold)
    return outcomes.where(~partition.external)


def _fold_cell(cohort: Cohort, fold: int) -> str:
    return (*cohort.partition.names, "external")[fold].removeprefix("fold")


def _first_frames(cohort: Cohort) -> Iterator[int]:
    cells = {name: cohort.column(name) for name in ("start", "start_frame", "fps")}
    return (
        frame_range({k: v[n] for k, v in cells.items()})[0] or 0 for n in range(len(cohort.rows))
    )


def _columns(name: str, cohort: Cohort, values: np.ndarray) -> dict[str, list[float]]:
    """One column, or one for each class."""
    names = [f"{name}: {c}" for c in cohort.endpoint.classes] if values.shape[1] > 1 else [name]
    return dict(zip(names, values.astype(float).round(4).T.tolist(), strict=True))


def _rows(table: dict[str, list[Any]]) -> list[Row]:
    return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
