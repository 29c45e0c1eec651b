"""The results that go to MLflow. Every key begins with the split that it was measured on."""

import json
from collections.abc import Mapping, Sequence

from treesearch.searching.record import AnyResult, FoldResult, NodeResult, SearchRecord
from treesearch.searching.summary import RESEARCH_ONLY, verdict
from treesearch.study.result import StudyFold, StudyNodeResult, StudyResult
from treesearch.tracking.card import as_markdown
from treesearch.tracking.tracker import Run, Tracker

_KEYS = {
    "fused": "accuracy",
    "fused_log_loss": "log_loss",
    "hard": "hard_accuracy",
    "oracle": "oracle_accuracy_upper_bound",
    "flat": "flat_accuracy",
    "flat_log_loss": "flat_log_loss",
    "flat_ensemble": "flat_ensemble_accuracy",
    "flat_ensemble_log_loss": "flat_ensemble_log_loss",
}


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
        run.log_metrics(_keyed("test", chosen.test))
    run.end("chosen" if chosen else "finalist")


def log_study_parts(
    tracker: Tracker, folds: Sequence[StudyFold], nodes: Sequence[StudyNodeResult]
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


def log_result(run: Run, record: SearchRecord, result: AnyResult) -> None:
    """The step counts the times that the search has been extended."""
    counts = {
        "search/trees_scored": record.trees_scored,
        "search/networks_trained": record.ledger.trained,
        "search/networks_reused": record.ledger.reused,
        "search/seconds": record.seconds,
    }
    metrics = _keyed("val", result.val) | _keyed("test", result.test) | counts
    notes = [*verdict(result), record.note]
    if isinstance(result, StudyResult):
        notes.append(RESEARCH_ONLY)
        for name, figures in result.figures.items():
            prefix = "test/" if name == "model" else f"test/{name}_"
            metrics |= {prefix + key: estimate.value for key, estimate in figures}
    run.log_metrics(metrics, step=result.number - 1)
    run.set_tags({"mlflow.note.content": as_markdown(" ".join(notes))})
    run.log_text(result.model_dump_json(indent=1), "result.json")


def _keyed(split: str, figures: Mapping[str, float | None]) -> dict[str, float | None]:
    return {f"{split}/{key}": figures.get(name) for name, key in _KEYS.items()}
