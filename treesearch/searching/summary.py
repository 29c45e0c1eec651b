"""A search as users and scripts see it."""

from typing import Any

from treesearch.searching.record import AnyResult, SearchRecord
from treesearch.study.result import StudyResult
from treesearch.study.summary import figure_rows, study_verdict

TITLES = {
    "fused": "Fused tree",
    "hard": "Hard-routed tree",
    "flat": "Flat model",
    "flat_ensemble": "Flat ensemble",
    "oracle": "Oracle-routed tree (upper bound)",
}
RESEARCH_ONLY = "For research only: it is no diagnosis, and no basis for decisions about a person."
_SIGNIFICANCE = 0.05


def describe(record: SearchRecord) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "name": record.name,
        "state": record.state,
        "progress": record.progress if record.state == "running" else "",
        "dataset": record.dataset,
        "protocol": record.protocol,
        "note": record.note,
        "classes": record.classes,
        "run_id": record.run_id,
        "tracking_uri": record.tracking_uri,
        "budget": record.budget,
        "seconds": round(record.seconds, 1),
        "trees_scored": record.trees_scored,
        "networks_trained": record.ledger.trained,
        "networks_reused": record.ledger.reused,
        "worker_utilisation": record.ledger.busy_seconds / max(record.workers * record.seconds, 1),
        "test": None,
    }
    if result := record.result:
        facts |= result.model_dump(mode="json", exclude={"number", "test", "edges", "roc"}) | {
            "test": {name: result.test[name] for name in TITLES},
            "times_tested": result.number,
            "verdict": verdict(result),
        }
    if isinstance(result, StudyResult):
        facts |= {"figure_rows": figure_rows(result), "use": RESEARCH_ONLY}
    if table := record.table:
        facts |= {"table": table.model_dump(exclude={"test"}), "test": table.test}
    return facts


def verdict(result: AnyResult) -> list[str]:
    """A sentence on each baseline, whichever way it went."""
    if isinstance(result, StudyResult):
        return study_verdict(result)
    sentences = []
    for name, test in result.against.items():
        lead, baseline = test.only_first - test.only_second, TITLES[name].lower()
        if not lead:
            sentences.append(f"The tree ties with the {baseline}.")
            continue
        sure = "" if test.p_value < _SIGNIFICANCE else ", which chance could explain"
        sentences.append(
            f"The tree {'beats' if lead > 0 else 'loses to'} the {baseline} by {abs(lead):,} of "
            f"{result.test_clips:,} clips (p = {test.p_value:.2g}{sure})."
        )
    if result.number > 1:
        sentences.append(f"This search has scored its test split {result.number} times.")
    return sentences
