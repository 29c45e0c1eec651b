"""The results that go to MLflow. Every key begins with the split that it was measured on."""

import json
from collections.abc import Sequence

from treesearch.tracking.markdown import as_markdown
from treesearch.tracking.tracker import Run, Tracker
from treesearch.workspace.cohort_result import CohortFold, CohortNodeResult
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import RESEARCH_ONLY, Result, as_metrics
from treesearch.workspace.tree_result import FoldResult, NodeResult


def log_finalist(run: Run, nodes: Sequence[NodeResult], chosen: FoldResult | None) -> None:
    """A node's step in the series is its row in `nodes.json`."""
    run.log_series(
        {
            number: {
                "val/node_accuracy": node.val_accuracy,
                "test/node_accuracy": node.test_accuracy,
            }
            for number, node in enumerate(nodes)
        }
    )
    measured = [(node.val_accuracy, node.name) for node in nodes if node.val_accuracy is not None]
    lowest, weakest = min(measured)
    named = sum(node.named for node in nodes) / len(nodes)
    run.log_metrics({"val/weakest_node_accuracy": lowest, "tree/named_share": named})
    run.set_tags({"weakest_node": weakest, "chosen": str(bool(chosen)).lower()})
    rows = [node.model_dump(exclude={"sides", "side_names"}) for node in nodes]
    table = {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    run.log_text(json.dumps(table), "nodes.json")
    # The tag makes the UI show the file as a table.
    run.set_tags({"mlflow.loggedArtifacts": json.dumps([{"path": "nodes.json", "type": "table"}])})
    if chosen:
        run.log_metrics(as_metrics("test", chosen.test))
    run.end("chosen" if chosen else "finalist")


def log_cohort_parts(
    tracker: Tracker, folds: Sequence[CohortFold], nodes: Sequence[CohortNodeResult]
) -> None:
    for node in nodes:
        run = tracker.child("node", "cv5", f"node {node.name}", {"nodes.kind": node.kind})
        run.log_metrics({"val/auc": node.val_auc, "val/accuracy": node.val_attribute_accuracy})
        run.end("trained")
    for fold in folds:
        design = {"fusion.method": fold.fusion, "nodes": fold.nodes, "scenes": fold.scenes}
        run = tracker.child("tree", fold.name, "tree (chosen)", design)
        run.log_metrics(
            {
                "val/log_loss": fold.val_log_loss,
                "val/accuracy": fold.val_accuracy,
                "test/balanced_accuracy": fold.balanced_accuracy,
                "test/auc": fold.auc,
            }
        )
        run.end("chosen")


def log_result(run: Run, record: SearchRecord, result: Result) -> None:
    """The step counts the times that the search has been extended."""
    counts = {
        "search/trees_scored": record.trees_scored,
        "search/networks_trained": record.ledger.trained,
        "search/networks_reused": record.ledger.reused,
        "search/seconds": record.seconds,
    }
    notes = [*result.verdict(), record.note, RESEARCH_ONLY]
    run.log_metrics(result.metrics() | counts, step=result.number - 1)
    run.set_tags({"mlflow.note.content": as_markdown(" ".join(notes))})
    run.log_text(result.model_dump_json(indent=1), "result.json")
