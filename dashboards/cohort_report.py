"""The report of a study. It shows groups of people only, never one of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dashboards.cohort_summary import counted
from dashboards.graphs import draw_edges, strongest_edges
from dashboards.images import BLUE, GREY, ORANGE, data_uri
from dashboards.pages import page
from dashboards.stick_figure import joint_places

Facts = Mapping[str, Any]

_LISTED_PARTS = 8


def render_cohort(search: Facts, result: Facts) -> str:
    # A result of format version 1 has an edge figure whatever its networks' AUC.
    carrying = any(node["above_chance"] for node in result["nodes"])
    edges = result["edges"] if carrying else None
    return page(
        "cohort.html.jinja",
        search=search,
        result=result,
        counted=counted,
        curves=_curves(result, result),
        external_curves=result["external"] and _curves(result["external"], result),
        bones=[own | {"image": data_uri(_bone_figure(own))} for own in result["bones"]],
        edge_image=edges and data_uri(_edge_figure(edges)),
        edges=edges and _edge_names(edges),
    )


def _curves(evaluation: Facts, result: Facts) -> str | None:
    """ROC curves and calibration, as far as the outcome has them."""
    roc, calibration = evaluation["roc"], evaluation["calibration"]
    if not (count := bool(roc) + bool(calibration)):
        return None
    figure = Figure((4.6 * count, 4), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    if roc:
        axes = panels[0]
        axes.plot([0, 1], [0, 1], ":", color=GREY)
        for name, colour in (("confounds", ORANGE), ("both", GREY), ("model", BLUE)):
            axes.plot(*np.array(roc[name]).T, color=colour, label=result["titles"][name])
        axes.legend(fontsize=8, frameon=False, loc="lower right")
        axes.set(xlabel="1 - specificity", ylabel="sensitivity")
        axes.set_title("ROC curves", fontsize=10)
    if calibration:
        _draw_calibration(panels[-1], calibration, of_groups=result["measure"] == "auc")
    return data_uri(figure)


def _draw_calibration(axes: Axes, calibration: Facts, of_groups: bool) -> None:
    points, error = np.array(calibration["points"]), calibration["squared_error"]
    ends = [0, 1] if of_groups else [points.min(), points.max()]
    axes.plot(ends, ends, ":", color=GREY)
    axes.plot(*points.T, "o-", color=BLUE)
    if of_groups:
        axes.set(xlabel="probability given", ylabel="share who have the label")
    else:
        axes.set(xlabel="mean estimate", ylabel="mean observed")
    score = (
        f"Brier score {error:.3f}" if of_groups else f"root mean squared error {error**0.5:.3g}"
    )
    axes.set_title(f"Calibration ({score})", fontsize=10)


def _bone_figure(bones: Facts) -> Figure:
    joints, shares = bones["joints"], np.array(bones["shares"])
    names = ["–".join(joints[joint] for joint in bone) for bone in bones["bones"]]
    figure, body = _beside_bars(names, shares)
    places = joint_places(len(joints), bones["bones"], bones["mirror"], bones["center"], joints)
    lines = [places[list(bone)] for bone in bones["bones"]]
    body.add_collection(LineCollection(lines, colors=GREY, linewidths=9, capstyle="round"))
    coloured = LineCollection(lines, array=shares, cmap="Blues", linewidths=7.5, capstyle="round")
    coloured.set_clim(0, max(shares.max(), 0.01))
    body.add_collection(coloured)
    body.autoscale()
    body.set_aspect("equal")
    body.set_axis_off()
    figure.colorbar(coloured, ax=body, shrink=0.7, format=PercentFormatter(1, 0), label="share")
    return figure


def _edge_figure(edges: Facts) -> Figure:
    contribution = np.array(edges["contribution"])
    shares = contribution.sum(axis=0) / contribution.sum()
    figure, body = _beside_bars([_node_name(edges, n) for n in range(len(shares))], shares)
    shape = {key: edges[key] for key in ("joints", "bones", "mirror", "center")}
    places = draw_edges(body, contribution, **shape)
    circles = body.scatter(
        places[:, 0], places[:, 1], s=2000 * shares, color=BLUE, alpha=0.5, zorder=2
    )
    sizes = circles.legend_elements(
        "sizes", 3, fmt="{x:.0f}%", func=lambda s: np.divide(s, 20), color=BLUE
    )
    body.legend(*sizes, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False)
    if edges["second_person"]:
        body.set_title(f"The {edges['second_person']} is on the right", fontsize=9)
    return figure


def _beside_bars(names: Sequence[str], shares: np.ndarray) -> tuple[Figure, Axes]:
    """Empty axes for a body, beside a bar for each of the largest shares."""
    figure = Figure((9.2, 3.8), layout="constrained")
    body, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    largest = np.argsort(shares)[-_LISTED_PARTS:]
    drawn = bars.barh(range(len(largest)), shares[largest], color=BLUE)
    bars.bar_label(drawn, fmt="{:.0%}", padding=3, fontsize=8)
    bars.set_yticks(range(len(largest)), [names[n] for n in largest], fontsize=8, parse_math=False)
    bars.set_xticks([])
    bars.spines[["top", "right", "bottom"]].set_visible(False)
    return figure, body


def _edge_names(edges: Facts) -> list[tuple[str, str]]:
    strongest = strongest_edges(np.array(edges["contribution"]))
    return [(_node_name(edges, source), _node_name(edges, to)) for source, to, _ in strongest]


def _node_name(edges: Facts, node: int) -> str:
    person, joint = divmod(node, len(edges["joints"]))
    return edges["joints"][joint] + (f" ({edges['second_person']})" if person else "")
