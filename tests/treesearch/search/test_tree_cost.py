import numpy as np
import pytest

from search_spaces.attributes import Attributes
from search_spaces.loader import load_spec
from search_spaces.tree import from_nested
from treesearch.model.fusion import one_each
from treesearch.search.tree_cost import TreeCost

LABELS = np.arange(400) % 4
# Classes 0 and 2 lie close together, and so do 1 and 3.
MEANS = np.array([[3, 1, 0], [-3, 0, 1], [3, -1, 0], [-3, 0, -1]], float)
LOGITS = (MEANS[LABELS] + np.random.default_rng(0).normal(size=(400, 3))) @ MEANS.T
TREES = ([[0, 2], [1, 3]], [[0, 1], [2, 3]], [[0, 3], [1, 2]], [0, [2, [1, 3]]])


def best(overrides=(), **more):
    spec = load_spec("auto", overrides).structures
    cost = TreeCost(LOGITS, LABELS, Attributes(), spec, **more)
    return min(TREES, key=lambda tree: cost(from_nested(tree)))


def test_vagueness_alone_keeps_confused_classes_together():
    assert (
        best(overrides=["structures.cohesion_weight=0", "structures.depth_weight=0"]) == TREES[0]
    )


def test_a_split_with_a_name_costs_less():
    mutual = Attributes({"mutual": {0: True, 1: True, 2: False, 3: False}})
    spec, tree = load_spec("auto").structures, from_nested(TREES[1])
    named, unnamed = (TreeCost(LOGITS, LABELS, own, spec)(tree) for own in (mutual, Attributes()))
    assert unnamed - named == pytest.approx(spec.named_weight / 2)


def test_a_node_networks_gain_draws_the_tree_to_its_node():
    assert best(gains={one_each((0, 3)): 50.0}) == TREES[2]
