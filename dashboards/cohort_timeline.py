"""Each node's score over the time of each participant's clips, to check against the video.

The page names participants, so it never leaves the workspace.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dashboards.pages import page


def render_timeline(windows: Sequence[Mapping[str, Any]], nodes: Sequence[str]) -> str:
    """`windows` have a subject, clip, scene, start and end, and a score for each node."""
    scores = np.array([[window[node] for node in nodes] for window in windows])
    middle = np.median(scores, axis=0)
    reach = np.maximum(np.quantile(np.abs(scores - middle), 0.98, axis=0), 1e-6)
    people: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for window, shades in zip(windows, ((scores - middle) / reach).clip(-1, 1), strict=True):
        clips = people.setdefault(window["subject"], {})
        clips.setdefault(window["clip"], []).append({**window, "shades": shades.round(2).tolist()})
    return page(
        "timeline.html.jinja",
        people=people,
        nodes=nodes,
        key=list(zip(nodes, middle - reach, middle, middle + reach, strict=True)),
        clock=lambda seconds: f"{seconds // 60:.0f}:{seconds % 60:04.1f}",
    )
