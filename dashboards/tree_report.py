"""One HTML page on a search. It has no script and loads nothing, so it shows anywhere."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dashboards.charts import calibration_chart, front_chart, progress_chart
from dashboards.confusions import Confusions
from dashboards.graphs import LearnedGraph, graph_view
from dashboards.pages import page
from dashboards.stick_figure import Body, part_paths
from dashboards.tree_diagram import (
    LEAST_SHARE,
    Branch,
    decision_of,
    nodes_by_decision,
    pooled_accuracy,
)
from dashboards.tree_summary import effect_rows, findings
from dashboards.trial_tables import trial_rows

Facts = Mapping[str, Any]

# A matrix of more would not fit a printed page.
_MOST_CLASSES_A_MATRIX = 20


def render(
    search: Facts,
    result: Facts,
    *,
    labels: np.ndarray,
    predicted: np.ndarray,
    confidence: np.ndarray,
    body: Body,
    graphs: Sequence[LearnedGraph],
) -> str:
    """The arrays have a row for each test clip, fold by fold. The last fold's tree is shown."""
    folds, classes = result["folds"], len(search["classes"])
    fold, several = folds[-1], len(folds) > 1
    root, last = Branch.of(fold["nodes"]), slice(len(labels) - fold["clips"]["test"], None)
    branches = {tuple(sorted(branch.members)): branch for branch in root.decisions()}
    made, effects = nodes_by_decision(folds), fold["screening_effects"]
    tested = "the test clips of all folds" if several else "test clips"
    return page(
        "report.html.jinja",
        search=search,
        result=result,
        fold=fold,
        several=several,
        root=root,
        folds_with=lambda node: len(made[decision_of(node)]),
        recurring=[(nodes, *pooled_accuracy(nodes)) for nodes in made.values() if nodes[1:]],
        stick_figure=part_paths(body, fold["body_parts"]) if fold["body_parts"] else {},
        joints=body.joints,
        least_share=LEAST_SHARE,
        pooled=Confusions.of(labels, predicted, classes),
        own=Confusions.of(labels[last], predicted[last], classes),
        matrices=root.groups(_MOST_CLASSES_A_MATRIX),
        findings=list(findings(result)),
        front_chart=front_chart(fold["front"]),
        calibration=calibration_chart(confidence, labels == predicted, tested),
        progress=[progress_chart(fold["trials"])] if fold["trials"] else [],
        trials=trial_rows(fold["trials"]),
        screening=trial_rows(fold["screening"]),
        screening_effects=any(e["interval"] for e in effects) and effect_rows(effects),
        graphs=[graph_view(g) | {"branch": branches.get(g.classes or ())} for g in graphs],
    )
