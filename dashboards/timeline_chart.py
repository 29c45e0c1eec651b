"""The picture of a timeline: a row for each label, and a bar for each segment."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from dashboards.images import BLUE, short

MOST_RECORDINGS = 12
_ROW_INCHES, _MARGIN_INCHES = 0.22, 0.9


def timeline_figure(
    recordings: Sequence[Mapping[str, Any]], segments: Sequence[Mapping[str, Any]]
) -> Figure:
    """A panel for each of the first recordings. A paler bar is a less probable segment."""
    shown = recordings[:MOST_RECORDINGS]
    owned = [[row for row in segments if row["clip"] == each["clip"]] for each in shown]
    labels = [list(dict.fromkeys(row["label"] for row in own)) for own in owned]
    rows = [max(len(names), 1) for names in labels]
    height = _ROW_INCHES * sum(rows) + _MARGIN_INCHES * (len(shown) + 0.3)
    figure = Figure((11, height), layout="constrained")
    panels = figure.subplots(len(shown), squeeze=False, height_ratios=rows)[:, 0]
    for panel, recording, own, names in zip(panels, shown, owned, labels, strict=True):
        fps = recording["fps"] or 1
        for row in own:
            start, end = row["start_frame"] / fps, row["end_frame"] / fps
            place = names.index(row["label"])
            panel.barh(place, end - start, left=start, color=BLUE, alpha=row["probability"])
        panel.set_yticks(range(len(names)), map(short, names), parse_math=False)
        panel.set_ylim(max(len(names), 1) - 0.4, -0.6)
        panel.set_xlim(recording["start_frame"] / fps, recording["end_frame"] / fps)
        panel.set_xlabel("seconds" if recording["fps"] else "frames")
        panel.set_title(recording["clip"], loc="left", parse_math=False)
        panel.grid(axis="y", alpha=0.3)
        panel.set_axisbelow(True)
    if len(recordings) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(recordings)} recordings")
    return figure
