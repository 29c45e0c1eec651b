"""Saved views of the MLflow UI: a leaderboard, the chosen trees, and two for each search.

Each is an experiment tag, in the form that the UI's own "Save view" writes.
"""

import json
from collections.abc import Sequence
from typing import Any

from treesearch.tracking.events import DESCRIPTION_TAG, PARENT_TAG
from treesearch.tracking.markdown import as_markdown

LEADERBOARD, _CHOSEN_TREES = "leaderboard", "chosen-trees"
_VIEW_TAG = "mlflow.sharedViewState."
_LOSS = "val/log_loss"
_SCORES = (f"metrics.{_LOSS}", "metrics.val/accuracy")
_TEST = ("test/accuracy", "test/flat_accuracy", "test/flat_ensemble_accuracy")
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


def view_path(experiment: str, view: str) -> str:
    """What follows the server's address."""
    return f"#/experiments/{experiment}/runs?viewStateShareKey={view}"


def experiment_tags() -> dict[str, str]:
    searches = [*_SCORES, *(f"metrics.{key}" for key in _TEST), "tags.dataset", "tags.protocol"]
    return (
        # Without its kind, the UI takes the experiment for one of language-model traces.
        {"mlflow.experimentKind": "custom_model_development", DESCRIPTION_TAG: _ABOUT}
        | _view(LEADERBOARD, "Leaderboard", "tags.kind = 'search'", searches)
        | _view(_CHOSEN_TREES, "Chosen trees", "tags.outcome = 'chosen'", _TREE_COLUMNS)
    )


def search_views(name: str, run_id: str) -> dict[str, str]:
    """The experiment tags for the trials and the trees of the search that has this run."""
    children = f"tags.{PARENT_TAG} = '{run_id}' and tags.kind = "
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
    plots = {"compareRunCharts": charts, "compareRunSections": [section]}
    plots |= {"runsHiddenMode": "SHOW_ALL", "isAccordionReordered": True}
    trials = [*_SCORES, "tags.outcome", "params.ms2l.mode", "params.iam.mode"]
    return _view(
        f"{run_id}-trials", f"{name}: trials", f"{children}'encoder'", trials, **plots
    ) | _view(f"{run_id}-trees", f"{name}: trees", f"{children}'tree'", _TREE_COLUMNS)


def search_links(experiment: str, run_id: str) -> str:
    """Markdown for a search's description."""
    links = {
        "Plot its trials": view_path(experiment, f"{run_id}-trials") + "&compareRunsMode=CHART",
        "Its trees": view_path(experiment, f"{run_id}-trees"),
        "All chosen trees": view_path(experiment, _CHOSEN_TREES),
        "Leaderboard": view_path(experiment, LEADERBOARD),
    }
    return " · ".join(f"[{as_markdown(text)}]({path})" for text, path in links.items())


def _view(key: str, name: str, query: str, columns: Sequence[str], **more: Any) -> dict[str, str]:
    """Sorted by a metric, the UI lists the runs that match, and not their parents."""
    shown = list(map(_column, columns))
    state = {
        "searchFilter": query,
        "orderByKey": _column(f"metrics.{_LOSS}"),
        "orderByAsc": True,
        "selectedColumns": shown,
        "columnOrder": shown,
        # Wide enough for their headings.
        "columnWidths": {column: 8 * len(column) - 30 for column in shown},
    }
    saved = {"name": name, "createdAt": 0, "state": json.dumps(state | more)}
    return {_VIEW_TAG + key: json.dumps(saved)}


def _column(name: str) -> str:
    kind, _, key = name.partition(".")
    return f"{kind}.`{key}`"
