import numpy as np

from search_spaces.attributes import Attributes
from search_spaces.loader import load_spec
from search_spaces.tree import from_nested
from trainables.scoring import Scores
from trainables.trained import Trained
from treesearch.model.fusion import one_each
from treesearch.search.heads import HeadFitter
from treesearch.search.stages.structures import TreeScorer

LABELS = np.arange(400) % 4
# Classes 0 and 2 lie close together, and so do 1 and 3.
MEANS = np.array([[6, 1, 0], [-6, 0, 1], [6, -1, 0], [-6, 0, -1]], np.float32)


def encoder():
    sample, val = MEANS[LABELS] + np.random.default_rng(0).normal(0, 0.6, (2, 400, 3))
    head = {"network.head.weight": MEANS.copy(), "network.head.bias": np.zeros(4)}
    return Trained(
        key="",
        groups=one_each((0, 1, 2, 3)),
        curve=(),
        weights=head,
        scores=Scores(val @ MEANS.T, val),
        sample_features=sample,
        sample_labels=LABELS,
    )


def scorer(attributes):
    return TreeScorer(encoder(), LABELS, attributes, load_spec("auto").structures)


def test_a_head_tells_its_own_classes_apart():
    trained, beneath = encoder(), np.isin(LABELS, (1, 3))
    logits = HeadFitter(trained).fit((1, 3))(trained.scores.features[beneath])
    assert np.mean(np.array([1, 3])[logits.argmax(axis=1)] == LABELS[beneath]) > 0.9


def test_the_best_tree_keeps_classes_that_are_alike_together():
    cost = scorer(Attributes())
    trees = ([[0, 2], [1, 3]], [[0, 1], [2, 3]], [[0, 3], [1, 2]], [0, [2, [1, 3]]])
    assert min(trees, key=lambda tree: cost(from_nested(tree))) == trees[0]


def test_a_split_with_a_name_costs_less():
    tree, mutual = from_nested([[0, 1], [2, 3]]), {0: True, 1: True, 2: False, 3: False}
    assert scorer(Attributes({"mutual": mutual}))(tree) < scorer(Attributes())(tree)
