"""The model card: what a registered tree was trained on, how it scored, and its limits."""

import re

from treesearch.data.layout import Layout
from treesearch.searching.record import Result, SearchRecord
from treesearch.searching.summary import RESEARCH_ONLY, TITLES, verdict


def model_card(record: SearchRecord, result: Result, layout: Layout) -> str:
    if len(result.folds) > 1:
        basis = (
            f"The figures are pooled over {len(result.folds)} folds, each searched on its own. "
            "This model is the last fold's tree, trained further on all the clips: the figures "
            "estimate its accuracy, and no clip of the dataset can test it."
        )
    else:
        basis = "The model was refitted on the training and validation clips, then tested."
    scores = [
        f"| {title} | {result.test[name]:.1%} | {low:.1%} to {high:.1%} |"
        for name, title in TITLES.items()
        for low, high in [result.intervals[name]]
    ]
    return "\n".join(
        [
            f"Decision tree of {len(record.classes)} skeleton actions, from the search "
            f"{as_markdown(record.name)}.",
            "",
            "## Data",
            f"- Dataset: {as_markdown(record.dataset)}, fingerprint {record.fingerprint[:12]}",
            f"- Protocol: {as_markdown(record.protocol)}. {as_markdown(record.note)}",
            f"- Input: float32 (clips, frames, people, {len(layout.joints)}, {len(layout.axes)}) "
            f"in the layout {as_markdown(layout.name)}, in any unit",
            "",
            "## Accuracy",
            f"| On {result.test_clips:,} test clips | Accuracy | 95% interval |",
            "|---|---|---|",
            *scores,
            "",
            " ".join([*verdict(result), basis]),
            "",
            "## Limits",
            f"- {RESEARCH_ONLY}",
            "- Every clip gets one of the classes, also a clip of some other action.",
            "- Other cameras, pose trackers and groups of people are untested.",
            "- The intervals treat clips as independent, so they understate how much another "
            "set of people would change the figures.",
        ]
    )


def as_markdown(text: str) -> str:
    """Users' text, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|#!:@&~]", r"\\\g<0>", " ".join(text.split()))
