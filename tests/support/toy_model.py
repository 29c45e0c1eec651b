"""A saved tree with every kind of part, which takes no search: its networks are untrained."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from bodies import SMALL, toy_clips

from search_spaces.tree import from_nested
from trainables.backbones.catalog import build_network
from trainables.descriptors import Descriptors
from trainables.ridge import RidgeProblem
from treesearch.data.layout import Layout
from treesearch.model.fusion import Fusion, one_each
from treesearch.model.network_part import NetworkPart
from treesearch.model.preprocessing import prepare, skeleton_of
from treesearch.model.tree_model import TreeModel

TREE = from_nested([[0, 1], [2, 3]])
ARCHITECTURES = (
    replace(SMALL, depthwise=True, face_forward=True, frames_per_token=2, pooling="joints"),
    replace(SMALL, graph="mirror", streams=("pose", "direction"), pooling="halves"),
    replace(SMALL, backbone="ctrgcn", pooling="time"),
)


def toy_model(people=2, dimensions=3, architectures=ARCHITECTURES):
    """The model, and clips of which some ask one voter and others all. The last of
    `architectures` is a node's."""
    data = toy_clips(people, dimensions)
    body = data.skeleton
    layout = Layout(
        name="toy",
        joints=tuple("abcde"),
        bones=body.bones,
        mirror=body.mirror,
        center=body.center,
        axes=tuple("xyz"[:dimensions]),
        up="y",
    )
    clips = list(data.keypoints.astype(np.float32))
    prepared = torch.from_numpy(prepare(clips, len(clips), layout, people, 16))
    skeleton, known = skeleton_of(layout, people), len(clips) // 2
    descriptors = Descriptors.fitted(skeleton, prepared[:known], face_forward=True)
    problem = RidgeProblem(descriptors, prepared[:known], 1, False, False)
    *encoders, node = architectures
    model = TreeModel(
        layout=layout,
        people=people,
        stored_frames=16,
        classes=tuple("wxyz"),
        tree=TREE,
        side_names=dict.fromkeys(TREE.splits(), ("left", "right")),
        fusion=Fusion(
            method="vote",
            mixtures=[[1 / n] * n for n in range(1, len(encoders) + 2)],
            sureness=0.9,
            node_weights=[0.5],
        ),
        encoders=[_part(skeleton, shape, TREE.classes) for shape in encoders],
        ridge=problem.fitted(data.labels[:known], 4, scale=8).weights(),
        nodes=[_part(skeleton, node, (2, 3))],
        costs=[1.0] * (len(architectures) + 1),
    )
    # Blends of two classes leave the ridge model unsure, and some clips have one person.
    blends = [(one + other) / 2 for one, other in pairwise(clips[:17])]
    return model, [*clips[known:], *blends, *(clip[:, :1] for clip in blends[:4])]


def probabilities(predictions):
    return np.array([list(found.probabilities.values()) for found in predictions])


def _part(skeleton, architecture, classes):
    random = np.random.default_rng(len(architecture.streams))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = build_network(skeleton, architecture, len(classes))
    # Norms and learned edges leave their starting values, at which they do nothing.
    weights = {
        name: array.numpy() + random.uniform(-0.2, 0.2, array.shape).astype(array.numpy().dtype)
        for name, array in network.state_dict().items()
    }
    return NetworkPart(architecture=architecture, groups=one_each(classes), weights=weights)
