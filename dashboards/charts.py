"""The charts of a search's result and of its course."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dashboards.images import BLUE, GREY, ORANGE, panel, panel_uri

Facts = Mapping[str, Any]

_CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.9, 0.97, 1.0001)


class Chart(NamedTuple):
    title: str
    image: str


def calibration_chart(confidence: np.ndarray, correct: np.ndarray, clips: str) -> Chart:
    """`clips` says which they are."""
    axes, bins = (
        panel("probability given", "share correct"),
        np.digitize(confidence, _CONFIDENCE_EDGES),
    )
    groups = [bins == number for number in np.unique(bins)]
    given, right, counts = np.array(
        [(confidence[g].mean(), correct[g].mean(), g.sum()) for g in groups]
    ).T
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(given, right, "o-", color=BLUE)
    gap, sizes = np.average(abs(given - right), weights=counts), map("{:,.0f}".format, counts)
    title = (
        f"Calibration on {clips}: mean gap {gap:.1%}. The points hold {'; '.join(sizes)} clips."
    )
    return Chart(title, panel_uri(axes))


def front_chart(front: Sequence[Facts]) -> Chart:
    axes = panel("cost of a prediction, in flat models", "validation log-loss")

    def draw(points: Sequence[Facts], marks: str, **style: Any) -> None:
        axes.plot([p["cost"] for p in points], [p["log_loss"] for p in points], marks, **style)

    draw([p for p in front if p["kind"] == "flat"], ".-", color=ORANGE, label="flat ensembles")
    draw([p for p in front if p["kind"] == "tree"], "o", color=BLUE, mfc="none", label="trees")
    draw([p for p in front if p["chosen"]], "*", color="black", markersize=11, label="chosen")
    _legend_above(axes)
    return Chart("Loss against cost. Lower and further left is better.", panel_uri(axes))


def progress_chart(trials: Sequence[Facts]) -> Chart:
    axes = panel("trial", "validation log-loss")
    done = [trial for trial in trials if trial["state"] == "complete"]
    numbers, losses = [t["number"] for t in done], [t["log_loss"] for t in done]
    axes.plot(numbers, losses, "o", color=BLUE, label="trained")
    axes.step(numbers, np.minimum.accumulate(losses), where="post", color=ORANGE, label="best")
    if stopped := [t["number"] for t in trials if t["state"] != "complete"]:
        # Above the frame, so that no one reads a loss off them.
        above: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(stopped, [1.04] * len(stopped), "x", color=GREY, label="stopped", **above)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _legend_above(axes)
    return Chart("The encoders' trials", panel_uri(axes))


def _legend_above(axes: Axes) -> None:
    """Inside the frame, its marks would look like points."""
    tight: dict[str, Any] = {"columnspacing": 0.8, "handletextpad": 0.3, "handlelength": 1.2}
    axes.figure.legend(loc="outside upper right", ncols=3, fontsize=9, frameon=False, **tight)
