"""Gathers what a search stored into its HTML report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from treesearch.searching.folder import SearchFolder
from treesearch.searching.record import AnyResult, SearchRecord
from treesearch.searching.summary import RESEARCH_ONLY, TITLES, verdict
from treesearch.study import summary as study
from treesearch.study.result import StudyResult
from treesearch.workspace import Workspace, write_output

if TYPE_CHECKING:
    from dashboards.graphs import LearnedGraph

_FILE = "report.html"


def report(
    search: str, *, out: str | Path | None = None, workspace: str | Path | None = None
) -> dict[str, Any]:
    """The path of a search's report: in the workspace, or a copy at `out`."""
    folder = SearchFolder(Workspace.locate(workspace), search)
    record, result = folder.finished()
    path = folder.results(result.number) / _FILE
    if not path.is_file():
        write_report(folder, record, result)
    return {"report": str(write_output(out, path.read_text(encoding="utf-8")) if out else path)}


def write_report(folder: SearchFolder, record: SearchRecord, result: AnyResult) -> str:
    """Write the report beside the result, and return it. It holds no clip, id or path."""
    # Imported here, so that asking for a report that exists takes no time.
    from dashboards.report import render
    from dashboards.study import render_study
    from treesearch.searching.outcomes import load_outcomes

    results = folder.results(result.number)
    search = record.model_dump(exclude={"result", "tracking_uri"})
    facts = result.model_dump() | {"verdict": verdict(result), "use": RESEARCH_ONLY}
    if isinstance(result, StudyResult):
        table = {"titles": study.TITLES, "headings": study.HEADINGS}
        html = render_study(search, facts | table | {"rows": study.figure_rows(result)})
    else:
        test = load_outcomes(results, "test", len(result.folds))
        html = render(
            search,
            facts | {"titles": TITLES},
            labels=test.labels,
            predicted=test.predicted[:, 0],
            confidence=test.confidence,
            graphs=_learned_graphs(results / "model"),
        )
    write_output(results / _FILE, html)
    return html


def _learned_graphs(folder: Path) -> list["LearnedGraph"]:
    """The first encoder's, on which every head sits, and then each node network's."""
    import numpy as np

    from dashboards.graphs import LearnedGraph
    from search_spaces.tree import classes_of
    from treesearch.model.tree_model import TreeModel

    model = TreeModel.load(folder)
    graphs, body = [], model.body or model.layout
    for part in (model.encoders[0], *model.nodes):
        blocks = model.network(part).graph_blocks()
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
