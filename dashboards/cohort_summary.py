"""What the terminal shows of a study of participants."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Rows = Sequence[Sequence[str]]


def cohort_summary(facts: Mapping[str, Any]) -> Iterator[str | Rows]:
    """Lines of text, and tables under a row of headings."""
    final, tables = facts["final"], facts["tables"]
    yield f"\n{counted(facts['classes'], facts)}. Cross-validated, with 95% intervals:"
    yield _on_its_side(tables["figures"])
    if facts["measure"] == "auc":
        cells = (f"{fold['balanced_accuracy']:.1%}" for fold in facts["folds"])
        yield f"Balanced accuracy by fold: {', '.join(cells)}"
    if external := facts["external"]:
        yield f"\nExternal validation. {counted(facts['classes'], external)}:"
        yield _on_its_side(tables["external_figures"])
    scenes = ", ".join(filter(None, final["scenes"])) or "all"
    yield f"Nodes: {', '.join(final['nodes'])}. Scenes: {scenes}. Fusion: {final['fusion']}."
    if wanted := facts["wanted_sensitivity"]:
        yield f"Threshold for a sensitivity of {wanted:.0%}: {final['threshold']:.3f}."
    yield "\n".join(filter(None, [*facts["verdict"], facts["note"], facts["use"]]))


def counted(classes: Sequence[str], evaluation: Mapping[str, Any]) -> str:
    """Such as `Participants: 20 TD, 20 ASD (positive)`."""
    counts = (f"{n} {name}" for n, name in zip(evaluation["participants"], classes, strict=True))
    positive = " (positive)" * ("sensitivity" in evaluation["figures"]["model"])
    return f"Participants: {', '.join(counts)}{positive}"


def _on_its_side(table: Rows) -> Rows:
    """One column for each of the first three classifiers, which fits 80 characters."""
    (_, *titles), *rows = zip(*table[:4], strict=True)
    return [["", *titles], *rows]
