"""The model card: what a registered tree was trained on, how it scored, and its limits."""

from treesearch.data.layout import Layout
from treesearch.tracking.markdown import as_markdown
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import RESEARCH_ONLY, Result


def model_card(record: SearchRecord, result: Result, layout: Layout) -> str:
    headings, *rows = result.table()
    return "\n".join(
        [
            f"{result.subject(record.classes)}, from the search {as_markdown(record.name)}.",
            "",
            "## Data",
            f"- Dataset: {as_markdown(record.dataset)}, fingerprint {record.fingerprint[:12]}",
            f"- Protocol: {as_markdown(record.protocol)}. {as_markdown(record.note)}",
            f"- Input: float32 (clips, frames, people, {len(layout.joints)}, {len(layout.axes)}) "
            f"in the layout {as_markdown(layout.name)}, in any unit",
            "",
            "## Accuracy",
            *(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)),
            "",
            as_markdown(" ".join([*result.verdict(), result.method(record.classes)])),
            "",
            "## Limits",
            f"- {RESEARCH_ONLY}",
            "- Other cameras, pose trackers and groups of people are untested.",
            *(f"- {limit}" for limit in result.limits()),
        ]
    )
