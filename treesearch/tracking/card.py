"""The model card: what a registered tree was trained on, how it scored, and its limits."""

import re

from treesearch.data.layout import Layout
from treesearch.searching.record import AnyResult, Result, SearchRecord
from treesearch.searching.summary import RESEARCH_ONLY, TITLES, verdict
from treesearch.study.result import StudyResult
from treesearch.study.summary import HEADINGS, figure_rows


def model_card(record: SearchRecord, result: AnyResult, layout: Layout) -> str:
    if isinstance(result, StudyResult):
        about, findings, limits = "Research classifier of participants", *_of_study(record, result)
    else:
        about = f"Decision tree of {len(record.classes)} skeleton actions"
        findings, limits = _of_tree(result)
    return "\n".join(
        [
            f"{about}, from the search {as_markdown(record.name)}.",
            "",
            "## Data",
            f"- Dataset: {as_markdown(record.dataset)}, fingerprint {record.fingerprint[:12]}",
            f"- Protocol: {as_markdown(record.protocol)}. {as_markdown(record.note)}",
            f"- Input: float32 (clips, frames, people, {len(layout.joints)}, {len(layout.axes)}) "
            f"in the layout {as_markdown(layout.name)}, in any unit",
            "",
            "## Accuracy",
            *findings,
            "",
            "## Limits",
            f"- {RESEARCH_ONLY}",
            "- Other cameras, pose trackers and groups of people are untested.",
            *limits,
        ]
    )


def _of_tree(result: Result) -> tuple[list[str], list[str]]:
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
    header = [
        f"| On {result.test_clips:,} test clips | Accuracy | 95% interval |",
        "|---|---|---|",
    ]
    return [*header, *scores, "", " ".join([*verdict(result), basis])], [
        "- Every clip gets one of the classes, also a clip of some other action.",
        "- The intervals treat clips as independent, so they understate how much another "
        "set of people would change the figures.",
    ]


def _of_study(record: SearchRecord, result: StudyResult) -> tuple[list[str], list[str]]:
    header = [f"On {sum(result.participants)} participants", *HEADINGS]
    rows = [header, ["---"] * len(header), *figure_rows(result)]
    basis = (
        f"Sensitivity is for {record.classes[1]}. The figures are cross-validated. This model was "
        "then fitted on all the participants, so none of them can test it."
    )
    said = as_markdown(" ".join([*verdict(result), basis]))
    return [*(f"| {' | '.join(row)} |" for row in rows), "", said], [
        "- Its probabilities assume that both labels are equally common. They are no risk.",
        "- Whatever else differs between the groups, such as the room, may be what it sees.",
        "- Of two people in a clip, the participant must come first.",
    ]


def as_markdown(text: str) -> str:
    """Users' text, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|#!:@&~]", r"\\\g<0>", " ".join(text.split()))
