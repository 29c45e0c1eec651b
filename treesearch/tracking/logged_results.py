"""The results that go to MLflow. Every key begins with the split that it was measured on."""

import json
from collections.abc import Mapping, Sequence

from treesearch.tracking.markdown import as_markdown
from treesearch.tracking.node_keys import key_part, node_key
from treesearch.tracking.tracker import Run, Tracker
from treesearch.workspace.cohort_result import CohortFold, CohortNodeResult
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import RESEARCH_ONLY, Result, as_metrics
from treesearch.workspace.tree_result import FoldResult, NodeResult


def log_finalist(run: Run, nodes: Sequence[NodeResult], chosen: FoldResult | None) -> None:
    """Each node's accuracy is a metric named by the classes that it tells apart."""
    sides = [[[run.classes[label] for label in side] for side in node.sides] for node in nodes]
    keys = list(map(node_key, sides))
    run.log_metrics(
        {f"val/node/{key}": node.val_accuracy for key, node in zip(keys, nodes, strict=True)}
        | {f"test/node/{key}": node.test_accuracy for key, node in zip(keys, nodes, strict=True)}
    )
    measured = [(node.val_accuracy, node.name) for node in nodes if node.val_accuracy is not None]
    lowest, weakest = min(measured)
    named = sum(node.named for node in nodes) / len(nodes)
    run.log_metrics({"val/weakest_node_accuracy": lowest, "tree/named_share": named})
    run.set_tags({"weakest_node": weakest, "chosen": str(bool(chosen)).lower()})
    decisions = [" vs ".join(map(", ".join, each)) for each in sides]
    _log_nodes(
        run,
        [
            {"name": node.name, "classes": decision, "key": key}
            | node.model_dump(exclude={"sides", "side_names", "reliance"})
            for node, decision, key in zip(nodes, decisions, keys, strict=True)
        ],
    )
    if chosen:
        run.log_metrics(as_metrics("test", chosen.test))
    run.end("chosen" if chosen else "finalist")


def log_cohort_parts(
    tracker: Tracker, folds: Sequence[CohortFold], nodes: Sequence[CohortNodeResult]
) -> None:
    for node in nodes:
        run = tracker.child("node", None, f"node {node.name}", {"nodes.kind": node.kind})
        measures = {"auc": node.val_auc, "correlation": node.val_correlation}
        run.log_metrics({f"val/{name}": value for name, value in measures.items()})
        run.log_metrics({"val/accuracy": node.val_attribute_accuracy})
        run.end("trained")
        key = key_part(node.name)
        tracker.parent.log_metrics({f"val/node_{m}/{key}": value for m, value in measures.items()})
    rows = [n.model_dump() | {"held_out": n.held_out and n.held_out.as_number()} for n in nodes]
    _log_nodes(tracker.parent, rows)
    for fold in folds:
        design = {"fusion.method": fold.fusion, "nodes": fold.nodes, "scenes": fold.scenes}
        run = tracker.child("tree", fold.name, "tree (chosen)", design | {"voters": fold.voters})
        run.log_metrics(
            {
                "val/log_loss": fold.val_log_loss,
                "val/accuracy": fold.val_accuracy,
                "test/balanced_accuracy": fold.balanced_accuracy,
                "test/auc": fold.auc,
                "test/correlation": fold.correlation,
            }
        )
        run.set_tags({"chosen": "true"})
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
    run.describe(as_markdown(" ".join(notes)))
    run.log_text(result.model_dump_json(indent=1), "result.json")


def _log_nodes(run: Run, rows: Sequence[Mapping[str, object]]) -> None:
    table = {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    run.log_text(json.dumps(table), "nodes.json")
    # The tag makes the UI show the file as a table.
    run.set_tags({"mlflow.loggedArtifacts": json.dumps([{"path": "nodes.json", "type": "table"}])})
