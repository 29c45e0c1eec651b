"""Gathers what a search of action trees stored into its HTML report."""

from pathlib import Path

import numpy as np

from dashboards.graphs import LearnedGraph
from dashboards.tree_report import render
from search_spaces.tree import classes_of
from treesearch.evaluation.outcomes import load_outcomes
from treesearch.model.tree_model import TreeModel
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import RESEARCH_ONLY, TITLES, Result


def tree_report(record: SearchRecord, result: Result, results: Path) -> str:
    test = load_outcomes(results, "test", len(result.folds))
    return render(
        record.model_dump(exclude={"result", "tracking_uri"}),
        result.facts() | {"titles": TITLES, "use": RESEARCH_ONLY},
        labels=test.labels,
        predicted=test.predicted[:, 0],
        confidence=test.confidence,
        graphs=_learned_graphs(results / "model"),
    )


def _learned_graphs(folder: Path) -> list[LearnedGraph]:
    """The first encoder's, and then each node network's, if the backbone learns any."""
    model = TreeModel.load(folder)
    graphs, body = [], model.body or model.layout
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
                joints=body.joints,
                bones=body.bones,
                mirror=body.mirror,
                center=body.center,
            )
        )
    return graphs
