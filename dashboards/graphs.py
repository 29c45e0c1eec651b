"""The paper's figures 4 to 6: what a network's interaction adjacency matrices learned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from dashboards.images import BLUE, GREY, ORANGE
from dashboards.stick_figure import joint_places

STRONGEST_EDGES = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class LearnedGraph:
    classes: tuple[int, ...] | None
    """The node that the network belongs to, or None for the encoder under all heads."""
    learned: np.ndarray
    """(blocks, partitions, to, from): what training added to the fixed graph."""
    fixed: np.ndarray
    joints: Sequence[str]
    bones: Sequence[tuple[int, int]]
    mirror: Sequence[tuple[int, int]]
    center: int

    @property
    def people(self) -> int:
        return self.fixed.shape[-1] // len(self.joints)

    def cross_blocks(self) -> tuple[np.ndarray, np.ndarray]:
        """Each block's cosine similarity and Euclidean distance between A12 and A21.

        Swapping the people maps the one onto the other as it is, so neither is transposed.
        """
        count = len(self.joints)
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
        person, joint = divmod(node, len(self.joints))
        return self.joints[joint] + (f" ({person + 1})" if self.people > 1 else "")


def strongest_edges(strength: np.ndarray) -> list[tuple[int, int, float]]:
    """(from, to, strength) between different joints."""
    strength = strength * (1 - np.eye(len(strength)))
    order = np.argsort(-strength, axis=None)[:STRONGEST_EDGES]
    edges = zip(*np.unravel_index(order, strength.shape), strict=True)
    return [(int(s), int(t), float(strength[t, s])) for t, s in edges if strength[t, s] > 0]


def graph_figure(graph: LearnedGraph) -> Figure:
    figure = Figure((10, 5.6))
    matrices = [graph.fixed.sum(axis=0), *graph.learned.sum(axis=1)]
    width = min(0.96 / len(matrices), 0.2)
    limit = float(np.abs(graph.learned.sum(axis=1)).max()) or 1.0
    for number, matrix in enumerate(matrices):
        axes = figure.add_axes(
            (0.02 + number * width, 0.57, 0.92 * width, 0.36), xticks=[], yticks=[]
        )
        reach = limit if number else matrix.max()
        axes.imshow(matrix, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="nearest")
        axes.set_title(f"block {number}" if number else "fixed", fontsize=9)
        if graph.people > 1:
            for draw in (axes.axhline, axes.axvline):
                draw(len(graph.joints) - 0.5, color="black", linewidth=0.5)
    body = figure.add_axes((0.02, 0.02, 0.42, 0.46))
    draw_edges(body, graph.strength, graph.joints, graph.bones, graph.mirror, graph.center)
    body.set_title("Strongest learned edges, seen from the front", fontsize=9)
    if graph.people > 1:
        titles = ("Cosine of A12 and A21", "Distance of A12 from A21")
        for left, title, values in zip((0.52, 0.78), titles, graph.cross_blocks(), strict=True):
            axes = figure.add_axes((left, 0.1, 0.19, 0.36), xlabel="block")
            axes.bar(np.arange(1, len(values) + 1), values, color=BLUE)
            axes.set_xticks(range(1, len(values) + 1))
            axes.set_title(title, fontsize=9)
            axes.tick_params(labelsize=8)
    return figure


def draw_edges(
    axes: Axes,
    strengths: np.ndarray,
    joints: Sequence[str],
    bones: Sequence[tuple[int, int]],
    mirror: Sequence[tuple[int, int]],
    center: int,
) -> np.ndarray:
    """Draw the strongest of the [to, from] edges on the skeleton, and give each node's place."""
    body = joint_places(len(joints), bones, mirror, center, joints)
    apart = np.array([np.ptp(body[:, 0]) + 1.5, 0])
    people = [body + person * apart for person in range(len(strengths) // len(joints))]
    lines = [person[list(bone)] for person in people for bone in bones]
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
