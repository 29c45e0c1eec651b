"""The charts of a search's result and of its course."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dashboards.images import BLUE, GREY, ORANGE, short

_MOST_NAMED_CLASSES = 150
_MOST_COUNTED_CLASSES = 30
_CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.9, 0.97, 1.0001)
_MOST_PARAMETERS = 8


def confusion_figure(counts: np.ndarray, names: Sequence[str]) -> Figure:
    """`counts` are [true, predicted], in the order of `names`."""
    classes = len(names)
    side, margin = min(max(0.24 * classes, 3), 13), 0.6 + 0.065 * max(len(short(n)) for n in names)
    figure = Figure((side + margin + 0.2, side + margin + 0.2))
    low, size = margin / (side + margin + 0.2), side / (side + margin + 0.2)
    axes = figure.add_axes((low, low, size, size))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.4, 0, 1), interpolation="nearest")
    ticks = range(classes) if classes <= _MOST_NAMED_CLASSES else range(0)
    labels = [short(names[tick]) for tick in ticks]
    font: dict[str, Any] = {"fontsize": min(8, 62 * side / classes), "parse_math": False}
    axes.set_xticks(ticks, labels, rotation=90, **font)
    axes.set_yticks(ticks, labels, **font)
    axes.set(xlabel="predicted", ylabel="true")
    for true, predicted in np.argwhere(counts) if classes <= _MOST_COUNTED_CLASSES else ():
        colour = "white" if shares[true, predicted] > 0.4 else "black"
        count = str(counts[true, predicted])
        axes.text(predicted, true, count, ha="center", va="center", fontsize=7, color=colour)
    return figure


def search_figure(fold: Mapping[str, Any], confidence: np.ndarray, correct: np.ndarray) -> Figure:
    figure = Figure((10, 6.6))
    spacing = {
        "left": 0.07,
        "right": 0.98,
        "top": 0.95,
        "bottom": 0.08,
        "wspace": 0.5,
        "hspace": 0.38,
    }
    (calibration, front), (progress, importance) = grid = figure.subplots(
        2, 2, gridspec_kw=spacing
    )
    _draw_calibration(calibration, confidence, correct)
    _draw_front(front, fold["front"])
    _draw_progress(progress, fold["trials"])
    _draw_importance(importance, fold["importance"])
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure


def _draw_calibration(axes: Axes, confidence: np.ndarray, correct: np.ndarray) -> None:
    bins = np.digitize(confidence, _CONFIDENCE_EDGES)
    groups = [bins == number for number in np.unique(bins)]
    points = np.array([(confidence[g].mean(), correct[g].mean(), g.sum()) for g in groups])
    gap = np.average(np.abs(points[:, 0] - points[:, 1]), weights=points[:, 2])
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(points[:, 0], points[:, 1], "o-", color=BLUE)
    style: dict[str, Any] = {"fontsize": 7, "rotation": 90, "ha": "center", "va": "top"}
    for x, y, clips in points:
        axes.annotate(f"{clips:.0f}", (x, y), (0, -6), textcoords="offset points", **style)
    axes.set_title(f"Calibration on test clips (mean gap {gap:.1%})", fontsize=10)
    axes.set(xlabel="probability given (numbers count clips)", ylabel="share correct")


def _draw_front(axes: Axes, front: Sequence[Mapping[str, Any]]) -> None:
    flats = [(p["cost"], 100 * p["accuracy"]) for p in front if p["kind"] == "flat"]
    axes.plot(*zip(*flats, strict=True), ".-", color=ORANGE, label="flat ensemble")
    trees = [
        (p["cost"], 100 * p["accuracy"], p["named_share"]) for p in front if p["kind"] == "tree"
    ]
    costs, accuracies, named = np.array(trees).T
    label = "trees that ask less or more"
    axes.scatter(costs, accuracies, 20 + 250 * named, "none", edgecolors=BLUE, label=label)
    axes.legend(fontsize=8, frameon=False)
    axes.set_ylim(top=min(axes.get_ylim()[1], 100.2))
    axes.set_title("Accuracy against mean cost", fontsize=10)
    axes.set(xlabel="cost of a prediction, in flat models", ylabel="validation accuracy, %")


def _draw_progress(axes: Axes, trials: Sequence[Mapping[str, Any]]) -> None:
    done = [(t["number"], t["log_loss"]) for t in trials if t["state"] == "complete"]
    numbers, losses = np.array(done).reshape(-1, 2).T
    axes.plot(numbers, losses, "o", color=BLUE, label="trained")
    axes.step(numbers, np.minimum.accumulate(losses), where="post", color=ORANGE, label="best")
    if stopped := [t["number"] for t in trials if t["state"] != "complete"]:
        top = axes.get_xaxis_transform()
        axes.plot(stopped, [0.97] * len(stopped), "x", color=GREY, transform=top, label="stopped")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(fontsize=8, frameon=False)
    axes.set_title("Encoder search", fontsize=10)
    axes.set(xlabel="trial", ylabel="validation log-loss")


def _draw_importance(axes: Axes, importance: Mapping[str, float]) -> None:
    axes.set_title("Parameter importance (PED-ANOVA)", fontsize=10)
    if not importance:
        axes.text(0.5, 0.5, "Too few trials finished to tell.", ha="center", color=GREY)
        axes.set_axis_off()
        return
    names = sorted(importance, key=importance.__getitem__)[-_MOST_PARAMETERS:]
    axes.barh(names, [importance[name] for name in names], color=BLUE)
    axes.set_xlabel("share; rough with fewer than a few dozen trials")
