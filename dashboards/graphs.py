"""The paper's figures 4 to 6: what a network's interaction adjacency matrices learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from dashboards.images import GREY, ORANGE, heat_map_uri, panel, panel_uri
from dashboards.stick_figure import Body, joint_places

STRONGEST_EDGES = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class LearnedGraph:
    classes: tuple[int, ...] | None
    """The node that the network belongs to, or None for the encoder under all heads."""
    learned: np.ndarray
    """(blocks, partitions, to, from): what training added to the fixed graph."""
    fixed: np.ndarray
    body: Body

    @property
    def people(self) -> int:
        return self.fixed.shape[-1] // len(self.body.joints)

    def cross_blocks(self) -> tuple[np.ndarray, np.ndarray]:
        """Each block's cosine similarity and Euclidean distance between A12 and A21.

        Swapping the people maps the one onto the other as it is, so neither is transposed.
        """
        count = len(self.body.joints)
        one = self.learned[:, :, :count, count:].reshape(len(self.learned), -1)
        other = self.learned[:, :, count:, :count].reshape(len(self.learned), -1)
        lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
        cosine = (one * other).sum(axis=1) / np.where(lengths > 0, lengths, np.nan)
        return cosine, np.linalg.norm(one - other, axis=1)

    @property
    def strength(self) -> np.ndarray:
        """[to, from], over all blocks and partitions."""
        return np.abs(self.learned).sum(axis=1).mean(axis=0)

    def strongest_edges(self) -> list[tuple[int, int, float]]:
        return strongest_edges(self.strength)

    def node_name(self, node: int) -> str:
        person, joint = divmod(node, len(self.body.joints))
        return self.body.joints[joint] + (f" ({person + 1})" if self.people > 1 else "")


def strongest_edges(strength: np.ndarray) -> list[tuple[int, int, float]]:
    """(from, to, strength) between different joints."""
    strength = strength * (1 - np.eye(len(strength)))
    order = np.argsort(-strength, axis=None)[:STRONGEST_EDGES]
    edges = zip(*np.unravel_index(order, strength.shape), strict=True)
    return [(int(s), int(t), float(strength[t, s])) for t, s in edges if strength[t, s] > 0]


def graph_view(graph: LearnedGraph) -> dict[str, Any]:
    """What the page shows of a network. A matrix of two people is cut into its four quarters."""
    blocks, count = graph.learned.sum(axis=1), len(graph.body.joints)
    total, fixed = blocks.sum(axis=0), graph.fixed.sum(axis=0)
    total_limit, block_limit = (float(np.abs(own).max()) or 1.0 for own in (total, blocks))
    quarters = total.reshape(graph.people, count, graph.people, count)
    edges = panel()
    draw_edges(edges, graph.strength, graph.body)
    return {
        "joints": graph.body.joints,
        "quarters": [
            (source + 1, target + 1, heat_map_uri(quarters[target, :, source], total_limit))
            for target, source in np.ndindex(graph.people, graph.people)
        ],
        "total_limit": total_limit,
        "fixed": heat_map_uri(fixed, fixed.max()),
        "blocks": [heat_map_uri(block, block_limit) for block in blocks],
        "block_limit": block_limit,
        "scale": heat_map_uri(np.linspace(-1, 1, 33)[None], 1),
        "cross_blocks": np.transpose(graph.cross_blocks()).tolist() if graph.people > 1 else [],
        "body": panel_uri(edges),
        "edges": [(graph.node_name(s), graph.node_name(t)) for s, t, _ in graph.strongest_edges()],
    }


def draw_edges(axes: Axes, strengths: np.ndarray, body: Body) -> np.ndarray:
    """Draw the strongest of the [to, from] edges on the skeleton, and give each node's place."""
    one = joint_places(body)
    apart = np.array([np.ptp(one[:, 0]) + 1.5, 0])
    people = [one + person * apart for person in range(len(strengths) // len(one))]
    lines = [person[list(bone)] for person in people for bone in body.bones]
    places = np.concatenate(people)
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=2))
    axes.scatter(places[:, 0], places[:, 1], s=10, color="black", zorder=3)
    edges = strongest_edges(strengths)
    for source, target, strength in edges:
        style: dict[str, object] = {
            "arrowstyle": "->",
            "connectionstyle": "arc3,rad=0.2",
            "color": ORANGE,
        }
        style |= {"linewidth": 2.2 * (strength / edges[0][2]) ** 2}
        axes.annotate("", tuple(places[target]), tuple(places[source]), arrowprops=style)
    axes.set_aspect("equal")
    axes.set_axis_off()
    return places
