"""A tree model of the shape that `search auto` gives on UTD-MHAD, with random weights."""

from dataclasses import replace
from random import Random

import numpy as np
import torch

from benchmarks.step import TINY
from search_spaces.builders import random_tree
from search_spaces.loader import load_spec
from search_spaces.tree import Classes, classes_of
from trainables.network import Architecture, Network
from treesearch.data.layouts import load_layout
from treesearch.model.fusion import Fusion, Head, one_each
from treesearch.model.network_part import NetworkPart
from treesearch.model.preprocessing import STORED_FRAMES, skeleton_of
from treesearch.model.tree_model import TreeModel

_CLASSES = tuple(range(27))
_SHARED_BLOCKS = 1


def untrained_model() -> TreeModel:
    """It has as many voters and node networks as the preset allows."""
    spec, layout = load_spec("auto"), load_layout("kinect20")
    tree, random = random_tree(_CLASSES, Random(0)), np.random.default_rng(0)
    groups = [classes_of(split) for split in tree.splits()]

    def part(architecture: Architecture, classes: Classes, seed: int) -> NetworkPart:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = Network(skeleton_of(layout, 1), architecture, len(classes))
        weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
        return NetworkPart(architecture=architecture, groups=one_each(classes), weights=weights)

    def head(classes: Classes) -> Head:
        weight = random.normal(size=(2 * TINY.widths[-1], len(classes)))
        return Head(weight.astype(np.float16), np.zeros(len(classes), np.float32))

    return TreeModel(
        layout=layout,
        people=1,
        stored_frames=STORED_FRAMES,
        classes=tuple(map(str, _CLASSES)),
        tree=tree,
        side_names=dict.fromkeys(tree.splits(), ("left", "right")),
        fusion=Fusion(method="vote", head_weight=0.5, network_weight=0.5),
        encoders=[
            part(replace(TINY, face_forward=seed % 2 == 1), _CLASSES, seed)
            for seed in range(spec.encoders.voters)
        ],
        # With the first encoder's seed, the blocks that a node shares are the same in both.
        nodes=[
            replace(part(TINY, classes, 0), shared_blocks=_SHARED_BLOCKS)
            for classes in groups[1 : 1 + spec.nodes.max_networks]
        ],
        heads={classes: head(classes) for classes in groups},
    )
