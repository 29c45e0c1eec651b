from functools import partial
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings, strategies

from search_spaces import builders
from search_spaces.attributes import Attributes
from search_spaces.tree import fan, from_nested

DISTANCES = np.abs(np.subtract.outer(*[np.array([0, 1, 10, 11, 50, 52, 60, 63, 99])] * 2)) * 1.0
ATTRIBUTES = Attributes(
    {
        "mutual": {label: label >= 5 for label in range(9)},
        "symmetric": {5: True, 6: True, 7: False, 8: False},
        "reversible": {label: label in (0, 1, 2) for label in range(9)},
        "periodic": {label: label in (0, 3, 5, 7) for label in range(9)},
        "lower body": {label: label in (1, 4) for label in range(9)},
    }
)
CLUSTER = partial(builders.clustered_tree, distances=DISTANCES, linkage="average")
BUILDERS = {
    "random": partial(builders.random_tree, random=Random(0)),
    "clustered": CLUSTER,
    "paper": partial(builders.paper_tree, attributes=ATTRIBUTES, rest=CLUSTER),
    "attributes": partial(
        builders.attribute_tree, attributes=ATTRIBUTES, order=["periodic", "mutual"], rest=CLUSTER
    ),
}


def assert_binary_over(tree, classes):
    assert tree.classes == classes
    assert [len(split) for split in tree.splits()] == [2] * (len(classes) - 1)
    assert from_nested(tree.to_nested()) == tree


def test_the_order_of_children_does_not_matter():
    assert from_nested([[3, 1], [2, 0]]) == from_nested([[0, 2], [1, 3]])
    assert from_nested([[3, 1], [2, 0]]).splits() == [((0, 2), (1, 3)), ((0,), (2,)), ((1,), (3,))]
    assert from_nested([0, [1, [2, 3]]]).mean_depth() == (1 + 2 + 3 + 3) / 4


@pytest.mark.parametrize("name", BUILDERS)
@settings(max_examples=25)
@given(strategies.sets(strategies.integers(0, 8), min_size=1))
def test_every_builder_gives_a_binary_tree(name, classes):
    assert_binary_over(BUILDERS[name](tuple(sorted(classes))), tuple(sorted(classes)))


@pytest.mark.parametrize(
    "edit", [builders.regraft, builders.rotate, partial(builders.rebuild, builder=CLUSTER)]
)
@settings(max_examples=40)
@given(strategies.integers(3, 9), strategies.integers())
def test_every_edit_keeps_a_binary_tree(edit, count, seed):
    classes, random = tuple(range(count)), Random(seed)
    assert_binary_over(edit(builders.random_tree(classes, random), random), classes)


def test_near_classes_are_joined_first():
    assert CLUSTER(tuple(range(8))) == from_nested([[[0, 1], [2, 3]], [[4, 5], [6, 7]]])


def test_the_papers_tree():
    single, mutual = [[0, [1, 2]], [3, 4]], [[5, 6], [7, 8]]
    assert builders.paper_tree(tuple(range(9)), ATTRIBUTES) == from_nested([single, mutual])
    assert builders.paper_tree((0, 1, 2), Attributes()) == fan((0, 1, 2))


def test_a_split_that_an_attribute_makes_carries_its_name():
    assert ATTRIBUTES.side_names(((0, 1), (5, 7))) == ("single", "mutual")
    assert ATTRIBUTES.side_names(((5, 6), (7, 8))) == ("symmetric", "asymmetric")
    assert ATTRIBUTES.side_names(((0, 8), (1, 5))) is None
