"""The results that go to MLflow. Every key begins with the split that it was measured on."""

import json
from collections.abc import Mapping, Sequence

from treesearch.searching.record import FoldResult, NodeResult, Result, SearchRecord
from treesearch.searching.summary import verdict
from treesearch.tracking.card import as_markdown
from treesearch.tracking.tracker import Run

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


def log_result(run: Run, record: SearchRecord, result: Result) -> None:
    """The step counts the times that the search has been extended."""
    counts = {
        "search/trees_scored": record.trees_scored,
        "search/networks_trained": record.ledger.trained,
        "search/networks_reused": record.ledger.reused,
        "search/seconds": record.seconds,
    }
    metrics = _keyed("val", result.val) | _keyed("test", result.test) | counts
    run.log_metrics(metrics, step=result.number - 1)
    run.set_tags({"mlflow.note.content": " ".join([*verdict(result), as_markdown(record.note)])})
    run.log_text(result.model_dump_json(indent=1), "result.json")


def _keyed(split: str, figures: Mapping[str, float]) -> dict[str, float]:
    return {f"{split}/{key}": figures[name] for name, key in _KEYS.items()}
