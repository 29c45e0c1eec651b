"""One HTML page on a search. It has no script and loads nothing, so it shows anywhere."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dashboards.charts import confusion_figure, search_figure
from dashboards.graphs import LearnedGraph, graph_figure
from dashboards.images import data_uri
from dashboards.outline import tree_rows
from dashboards.pages import page
from dashboards.tree_summary import findings

_MOST_CONFUSIONS = 10

Facts = Mapping[str, Any]


def render(
    search: Facts,
    result: Facts,
    *,
    labels: np.ndarray,
    predicted: np.ndarray,
    confidence: np.ndarray,
    graphs: Sequence[LearnedGraph],
) -> str:
    """The arrays have a row for each test clip. Of several folds, the last one's tree is shown."""
    classes, fold = search["classes"], result["folds"][-1]
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (labels, predicted), 1)
    rows = list(tree_rows(fold["nodes"], len(classes)))
    # In the tree's order, classes that are confused lie together.
    order = [row["members"][0] for row in rows if row["node"] is None]
    networks = {graph.classes: number for number, graph in enumerate(graphs)}
    return page(
        "report.html.jinja",
        search=search,
        result=result,
        fold=fold,
        findings=list(findings(result)),
        rows=[row | {"graph": networks.get(tuple(row["members"]), 0)} for row in rows],
        confusions=_commonest_confusions(counts, classes),
        most_confusions=_MOST_CONFUSIONS,
        recurring=_recurring(result["folds"]),
        confusion_image=data_uri(
            confusion_figure(counts[np.ix_(order, order)], [classes[label] for label in order])
        ),
        search_image=data_uri(search_figure(fold, confidence, labels == predicted)),
        graphs=[
            {
                "node": next((r["node"] for r in rows if tuple(r["members"]) == g.classes), None),
                "image": data_uri(graph_figure(g), 90),
                "edges": [(g.node_name(s), g.node_name(t)) for s, t, _ in g.strongest_edges()],
            }
            for g in graphs
        ],
    )


def _commonest_confusions(
    counts: np.ndarray, classes: Sequence[str]
) -> list[tuple[str, str, int]]:
    wrong = [(classes[t], classes[p], int(counts[t, p])) for t, p in np.argwhere(counts) if t != p]
    return sorted(wrong, key=lambda pair: -pair[2])


def _recurring(folds: Sequence[Facts]) -> list[tuple[str, int]]:
    """The splits that several folds' trees have, the commonest first."""
    nodes = [node for fold in folds for node in fold["nodes"]]
    counts = Counter((str(node["sides"]), node["name"]) for node in nodes)
    return [(name, count) for (_, name), count in counts.most_common() if count > 1]
