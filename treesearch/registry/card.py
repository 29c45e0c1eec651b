"""The model card: what a registered tree was trained on, how it scored, and its limits."""

from collections.abc import Sequence
from itertools import accumulate

from treesearch.data.layout import Layout
from treesearch.tracking.markdown import as_markdown, as_table
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import RESEARCH_ONLY, Result

CARD = "MODEL_CARD.md"
# Some of MLflow's databases hold 5,000 characters of a description.
_LONGEST_LIST = 2500


def model_summary(record: SearchRecord, result: Result) -> str:
    """For the registered model, whose versions may come from other searches."""
    return (
        f"{result.subject(record.classes)}, first trained on {as_markdown(record.dataset)}. "
        f"Each version has a card with its classes, accuracy and limits. {RESEARCH_ONLY}"
    )


def model_card(record: SearchRecord, result: Result, layout: Layout) -> str:
    backbone = str(record.spec.get("network.backbone", ""))
    return "\n".join(
        [
            f"{result.subject(record.classes)}, from result {result.number} of the search "
            f"{as_markdown(record.name)}.",
            "",
            "## Data",
            f"- Dataset: {as_markdown(record.dataset)}, fingerprint {record.fingerprint[:12]}",
            f"- Protocol: {as_markdown(record.protocol)}. {as_markdown(record.note)}",
            f"- Classes: {_listed(_with_recalls(record.classes, result))}",
            f"- Input: clips of (frames, people, {len(layout.joints)}, {len(layout.axes)}) "
            f"in the layout {as_markdown(layout.name)}, in any unit",
            *([f"- {_own_backbone(backbone)}"] if ":" in backbone else []),
            "",
            "## Accuracy",
            as_table(result.table()),
            "",
            as_markdown(" ".join([*result.verdict(), result.method(record.classes)])),
            "",
            "## Limits",
            f"- {RESEARCH_ONLY}",
            "- Other cameras, pose trackers and groups of people are untested.",
            *(f"- {limit}" for limit in result.limits()),
        ]
    )


def _own_backbone(backbone: str) -> str:
    return (
        f"Backbone: {as_markdown(backbone)}. Its code is not in the model. Install it, and name "
        "it in the variable TREESEARCH_BACKBONES."
    )


def _with_recalls(classes: Sequence[str], result: Result) -> list[str]:
    per_class = result.facts().get("per_class", {})
    recalls = {name: per_class.get(name, {}).get("recall") for name in classes}
    return [n if recall is None else f"{n} (recall {recall:.0%})" for n, recall in recalls.items()]


def _listed(classes: Sequence[str]) -> str:
    names = list(map(as_markdown, classes))
    shown = sum(end <= _LONGEST_LIST for end in accumulate(len(name) + 2 for name in names))
    more = [f"and {len(names) - shown} more, which the report lists"] * (shown < len(names))
    return "; ".join([*names[:shown], *more])
