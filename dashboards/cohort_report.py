"""The report of a study. It shows groups of people only, never one of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dashboards.graphs import draw_edges, strongest_edges
from dashboards.images import BLUE, GREY, ORANGE, data_uri
from dashboards.pages import page

Facts = Mapping[str, Any]

_LISTED_JOINTS = 5


def render_cohort(search: Facts, result: Facts) -> str:
    edges = result["edges"]
    contribution, joints = np.array(edges["contribution"]), edges["joints"]

    def name(node: int) -> str:
        person, joint = divmod(node, len(joints))
        return joints[joint] + (f" ({edges['second_person']})" if person else "")

    return page(
        "cohort.html.jinja",
        search=search,
        result=result,
        image=data_uri(_figure(result)),
        joints=[name(node) for node in np.argsort(-contribution.sum(axis=0))[:_LISTED_JOINTS]],
        edges=[
            (name(source), name(target)) for source, target, _ in strongest_edges(contribution)
        ],
    )


def _figure(result: Facts) -> Figure:
    figure = Figure((10, 4.2))
    curves = figure.add_axes(
        (0.07, 0.13, 0.34, 0.78), xlabel="1 - specificity", ylabel="sensitivity"
    )
    curves.plot([0, 1], [0, 1], ":", color=GREY)
    for name, colour in (("confounds", ORANGE), ("both", GREY), ("model", BLUE)):
        curves.plot(*np.array(result["roc"][name]).T, color=colour, label=result["titles"][name])
    curves.legend(fontsize=8, frameon=False, loc="lower right")
    curves.set_title("Held-out participants", fontsize=10)
    curves.spines[["top", "right"]].set_visible(False)

    edges, body = result["edges"], figure.add_axes((0.46, 0.03, 0.52, 0.88))
    contribution = np.array(edges["contribution"])
    shape = {key: edges[key] for key in ("joints", "bones", "mirror", "center")}
    places = draw_edges(body, contribution, **shape)
    sent = contribution.sum(axis=0) / max(contribution.sum(axis=0).max(), 1e-9)
    body.scatter(places[:, 0], places[:, 1], s=320 * sent**2, color=BLUE, alpha=0.5, zorder=2)
    right = f"; the {edges['second_person']} on the right" if edges["second_person"] else ""
    body.set_title(f"What carries the difference, from the front{right}", fontsize=10)
    return figure
