"""Gathers what a search of action trees stored into its HTML report."""

from pathlib import Path

import numpy as np

from dashboards.graphs import LearnedGraph
from dashboards.stick_figure import Body
from dashboards.tree_report import render
from search_spaces.tree import classes_of
from treesearch.data.layout import Layout
from treesearch.evaluation.outcomes import load_outcomes
from treesearch.model.tree_model import TreeModel
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import RESEARCH_ONLY, TITLES, Result


def tree_report(record: SearchRecord, result: Result, results: Path) -> str:
    test, model = (
        load_outcomes(results, "test", len(result.folds)),
        TreeModel.load(results / "model"),
    )
    return render(
        record.model_dump(exclude={"result", "tracking_uri"}),
        result.facts()
        | {"titles": TITLES, "use": RESEARCH_ONLY, "method": result.method(record.classes)},
        labels=test.labels,
        predicted=test.predicted[:, 0],
        confidence=test.confidence,
        body=_body(model.layout),
        graphs=_learned_graphs(model),
    )


def _body(layout: Layout) -> Body:
    return Body(layout.joints, layout.bones, layout.mirror, layout.center)


def _learned_graphs(model: TreeModel) -> list[LearnedGraph]:
    """The first encoder's, and then each node network's, if the backbone learns any."""
    graphs = []
    for part in (*model.encoders[:1], *model.nodes):
        if part.architecture.is_custom:  # It has none, and a report should run no user's code.
            continue
        blocks = model.network(part).graph_layers()
        graphs.append(
            LearnedGraph(
                classes=None if part is model.encoders[0] else classes_of(part.groups),
                learned=np.stack(
                    [(block.graph() - block.fixed).detach().numpy() for block in blocks]
                ),
                fixed=blocks[0].fixed.numpy(),
                body=_body(model.body or model.layout),
            )
        )
    return graphs
