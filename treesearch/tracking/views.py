"""Saved views of the MLflow UI: a leaderboard, the chosen trees, and each search's own.

Each is an experiment tag, in the form that the UI's own "Save view" writes.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from treesearch.tracking.events import DESCRIPTION_TAG, PARENT_TAG
from treesearch.workspace.record import SearchRecord

LEADERBOARD, _CHOSEN_TREES = "leaderboard", "chosen-trees"
_VIEW_TAG = "mlflow.sharedViewState."
_LOSS = "val/log_loss"
_SCORES = (f"metrics.{_LOSS}", "metrics.val/accuracy")
_TEST = (
    "test/accuracy",
    "test/balanced_accuracy",
    "test/flat_accuracy",
    "test/flat_ensemble_accuracy",
)
_TREE_COLUMNS = (
    *_SCORES,
    "metrics.test/accuracy",
    "metrics.tree/cost",
    "metrics.val/weakest_node_accuracy",
    "tags.weakest_node",
)
_PLOTTED = (
    ("ms2l.motion_weight", "ms2l.jigsaw_weight", "ms2l.contrastive_weight"),
    ("iam.frozen_share", "iam.ramp_share", "iam.rate_factor"),
)
_ABOUT = (
    "Choose by the val/ figures: choosing by test/ figures inflates them. "
    "Views, above, has a leaderboard, and each search's trials and trees."
)


class _SearchView(NamedTuple):
    key: str
    query: str
    columns: Sequence[str]
    plotted: bool = False

    def key_for(self, run_id: str) -> str:
        return f"{run_id}-{self.key.replace(' ', '-')}"


_TRIAL_COLUMNS = (*_SCORES, "tags.outcome", "params.ms2l.mode", "params.iam.mode")
_ACTION_VIEWS = (
    # Short trials have higher losses whatever their settings, so the two kinds are kept apart.
    _SearchView("trials", "params.fidelity = 'full'", _TRIAL_COLUMNS, plotted=True),
    _SearchView("screening trials", "params.fidelity = 'short'", _TRIAL_COLUMNS, plotted=True),
    _SearchView("trees", "tags.kind = 'tree'", _TREE_COLUMNS),
)
_COHORT_VIEWS = (
    _SearchView("nodes", "tags.kind = 'node'", ("metrics.val/auc", "metrics.val/correlation")),
    _SearchView("networks", "tags.kind = 'encoder'", ("metrics.curve/train_loss",)),
    _SearchView("folds", "tags.kind = 'tree'", (*_SCORES, "metrics.test/auc", "params.nodes")),
)


def view_path(experiment: str, view: str) -> str:
    """What follows the server's address."""
    return f"#/experiments/{experiment}/runs?viewStateShareKey={view}"


def experiment_tags() -> dict[str, str]:
    searches = ["tags.dataset", "tags.protocol", *_SCORES, *(f"metrics.{key}" for key in _TEST)]
    return (
        # Without its kind, the UI takes the experiment for one of language-model traces.
        {"mlflow.experimentKind": "custom_model_development", DESCRIPTION_TAG: _ABOUT}
        | _view(LEADERBOARD, "Leaderboard", "tags.kind = 'search'", searches)
        | _view(_CHOSEN_TREES, "Chosen trees", "tags.outcome = 'chosen'", _TREE_COLUMNS)
    )


def search_views(record: SearchRecord, run_id: str) -> dict[str, str]:
    """The experiment tags for the views of one search, whose run this is."""
    tags: dict[str, str] = {}
    for view in _views_of(record):
        query = f"tags.{PARENT_TAG} = '{run_id}' and {view.query}"
        name, plots = f"{record.name}: {view.key}", _plots() if view.plotted else {}
        tags |= _view(view.key_for(run_id), name, query, view.columns, **plots)
    return tags


def search_links(record: SearchRecord, experiment: str, run_id: str) -> str:
    """Markdown for a search's description."""
    links = {
        f"{'Plot its' if view.plotted else 'Its'} {view.key}": view_path(
            experiment, view.key_for(run_id)
        )
        + "&compareRunsMode=CHART" * view.plotted
        for view in _views_of(record)
    }
    links["All chosen trees"] = view_path(experiment, _CHOSEN_TREES)
    links["Leaderboard"] = view_path(experiment, LEADERBOARD)
    return " · ".join(f"[{text}]({path})" for text, path in links.items())


def _views_of(record: SearchRecord) -> tuple[_SearchView, ...]:
    return _COHORT_VIEWS if record.spec["task"] == "study" else _ACTION_VIEWS


def _plots() -> dict[str, Any]:
    charts = [
        {
            "uuid": f"plot-{number}",
            "type": "PARALLEL",
            "metricSectionId": "settings",
            "selectedParams": params,
            "selectedMetrics": [_LOSS],
        }
        for number, params in enumerate(_PLOTTED)
    ]
    section = {"uuid": "settings", "name": "Settings", "display": True, "columns": 1}
    return {
        "compareRunCharts": charts,
        "compareRunSections": [section],
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
    }


def _view(key: str, name: str, query: str, columns: Sequence[str], **more: Any) -> dict[str, str]:
    """Sorted by a metric, the UI lists the runs that match, and not their parents."""
    shown = list(map(_column, columns))
    state = {
        "searchFilter": query,
        "orderByKey": _column(f"metrics.{_LOSS}"),
        "orderByAsc": True,
        "selectedColumns": shown,
        "columnOrder": shown,
        # Wide enough for their headings, and for the names of runs, which differ at their ends.
        "columnWidths": {column: 8 * len(column) - 30 for column in shown}
        | {_column("tags.mlflow.runName"): 360},
    }
    saved = {"name": name, "createdAt": 0, "state": json.dumps(state | more)}
    return {_VIEW_TAG + key: json.dumps(saved)}


def _column(name: str) -> str:
    kind, _, key = name.partition(".")
    return f"{kind}.`{key}`"
