"""The report of a study. It shows groups of people only, never one of them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import PercentFormatter

from dashboards.charts import Chart
from dashboards.cohort_summary import counted
from dashboards.graphs import draw_edges, strongest_edges
from dashboards.images import BLUE, GREY, ORANGE, panel, panel_uri
from dashboards.pages import page
from dashboards.stick_figure import Body, joint_places
from dashboards.trial_tables import setting_cells

Facts = Mapping[str, Any]


def render_cohort(search: Facts, result: Facts) -> str:
    # A result of format version 1 has an edge figure whatever its networks' AUC.
    carrying = any(node["above_chance"] for node in result["nodes"])
    edges = result["edges"] if carrying else None
    return page(
        "cohort.html.jinja",
        search=search,
        result=result,
        counted=counted,
        curves=list(_curves(result, result)),
        external_curves=result["external"] and list(_curves(result["external"], result)),
        bones=[own | _bone_view(own) for own in result["bones"]],
        edges=edges and _edge_view(edges),
        networks=[["Network", "MS²L", "IAM warm-up"]]
        + [[n, *setting_cells(own)] for n, own in enumerate(result["voter_settings"], start=1)],
    )


def _curves(evaluation: Facts, result: Facts) -> Iterator[Chart]:
    """ROC curves and calibration, as far as the outcome has them."""
    if roc := evaluation["roc"]:
        axes = panel("1 - specificity", "sensitivity")
        axes.plot([0, 1], [0, 1], ":", color=GREY)
        for name, colour in (("confounds", ORANGE), ("both", GREY), ("model", BLUE)):
            axes.plot(*np.array(roc[name]).T, color=colour, label=result["titles"][name])
        axes.legend(fontsize=8, frameon=False, loc="lower right")
        yield Chart("ROC curves", panel_uri(axes))
    if calibration := evaluation["calibration"]:
        yield _calibration(calibration, of_groups=result["measure"] == "auc")


def _calibration(calibration: Facts, of_groups: bool) -> Chart:
    points, error = np.array(calibration["points"]), calibration["squared_error"]
    if of_groups:
        axes, ends = panel("probability given", "share who have the label"), [0, 1]
        score = f"Brier score {error:.3f}"
    else:
        axes, ends = panel("mean estimate", "mean observed"), [points.min(), points.max()]
        score = f"root mean squared error {error**0.5:.3g}"
    axes.plot(ends, ends, ":", color=GREY)
    axes.plot(*points.T, "o-", color=BLUE)
    return Chart(f"Calibration ({score})", panel_uri(axes))


def _bone_view(bones: Facts) -> dict[str, Any]:
    joints, shares, axes = bones["joints"], np.array(bones["shares"]), panel()
    places = joint_places(_body(bones))
    lines = [places[list(bone)] for bone in bones["bones"]]
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=9, capstyle="round"))
    coloured = LineCollection(lines, array=shares, cmap="Blues", linewidths=7.5, capstyle="round")
    coloured.set_clim(0, max(shares.max(), 0.01))
    axes.add_collection(coloured)
    axes.autoscale()
    axes.set_aspect("equal")
    axes.set_axis_off()
    axes.figure.colorbar(coloured, ax=axes, shrink=0.7, format=PercentFormatter(1, 0))
    names = ("–".join(joints[joint] for joint in bone) for bone in bones["bones"])
    return {"image": panel_uri(axes), "shares": dict(zip(names, bones["shares"], strict=True))}


def _edge_view(edges: Facts) -> dict[str, Any]:
    contribution, axes = np.array(edges["contribution"]), panel()
    shares = contribution.sum(axis=0) / contribution.sum()
    places = draw_edges(axes, contribution, _body(edges))
    circles = axes.scatter(
        places[:, 0], places[:, 1], s=2000 * shares, color=BLUE, alpha=0.5, zorder=2
    )
    sizes = circles.legend_elements(
        "sizes", 3, fmt="{x:.0f}%", func=lambda s: np.divide(s, 20), color=BLUE
    )
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4}
    axes.legend(*sizes, **below, fontsize=9, columnspacing=1, frameon=False)
    names = [_node_name(edges, node) for node in range(len(shares))]
    return {
        "image": panel_uri(axes),
        "second_person": edges["second_person"],
        "shares": dict(zip(names, shares.tolist(), strict=True)),
        "strongest": [(names[s], names[t]) for s, t, _ in strongest_edges(contribution)],
    }


def _body(figure: Facts) -> Body:
    return Body(*(figure[key] for key in ("joints", "bones", "mirror", "center")))


def _node_name(edges: Facts, node: int) -> str:
    person, joint = divmod(node, len(edges["joints"]))
    return edges["joints"][joint] + (f" ({edges['second_person']})" if person else "")
