import numpy as np
import pytest

from dashboards.graphs import LearnedGraph
from dashboards.outline import tree_rows
from dashboards.stick_figure import Body, joint_places
from treesearch.data.skeletons import BUILT_IN


def graph(learned):
    return LearnedGraph(
        classes=None,
        learned=learned,
        fixed=np.zeros((3, 4, 4)),
        body=Body(("head", "hand"), ((0, 1),), (), 0),
    )


def test_the_cross_person_blocks_are_compared_without_transposing():
    learned = np.zeros((2, 3, 4, 4))
    learned[:, 0, 0, 3] = 3
    learned[0, 0, 2, 1] = 3
    learned[1, 0, 3, 0] = 4
    cosine, distance = graph(learned).cross_blocks()
    assert (cosine.tolist(), distance.tolist()) == ([1, 0], [0, 5])


def test_the_strongest_edge_points_from_column_to_row():
    learned = np.zeros((1, 3, 4, 4))
    learned[0, 1, 0, 3], learned[0, 0, 1, 1] = -2, 9
    [(source, target, _)] = graph(learned).strongest_edges()
    assert (graph(learned).node_name(source), graph(learned).node_name(target)) == (
        "hand (2)",
        "head (1)",
    )


@pytest.mark.parametrize("layout", BUILT_IN.values(), ids=list(BUILT_IN))
def test_every_layout_stands_upright_with_its_joints_apart(layout):
    names = layout.joints
    places = joint_places(Body(names, layout.bones, layout.mirror, layout.center))
    height = dict(zip(names, places[:, 1], strict=True))
    if "left_knee" in height:
        assert height["left_shoulder"] > height["left_hip"] > height["left_knee"]
    assert len(np.unique(places.round(2), axis=0)) == len(names)


def test_a_tree_is_drawn_as_indented_rows():
    nodes = [
        {"sides": [[0, 2], [1]], "side_names": ["mutual", "sit"], "named": True},
        {"sides": [[0], [2]], "side_names": ["hug", "push"], "named": False},
    ]
    lines = [row["branch"] + row["name"] for row in tree_rows(nodes, 3)]
    assert lines == ["all classes", "├─ mutual", "│  ├─ hug", "│  └─ push", "└─ sit"]
