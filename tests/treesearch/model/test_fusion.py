from random import Random

import ndscape
import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy.special import softmax

from benchmarks.dichotomies import Decided
from search_spaces.builders import random_tree
from search_spaces.tree import classes_of, from_nested
from treesearch.model.fusion import Fusion, Head, Votes, fuse, one_each

TREE = from_nested([0, [1, 2]])
ROOT, INNER = TREE.splits()


def votes(tree, encoders, networks=None):
    random = np.random.default_rng(0)
    heads = {
        classes: Head(random.normal(size=(2, len(classes))), np.zeros(len(classes)))
        for classes in map(classes_of, tree.splits())
    }
    features = random.normal(size=(len(encoders[0]), 2))
    return Votes(encoders=encoders, features=features, heads=heads, networks=networks or {})


@settings(max_examples=30)
@given(
    strategies.integers(2, 9),
    strategies.integers(0, 99),
    strategies.sampled_from(["vote", "soft"]),
)
def test_probabilities_sum_to_one(count, seed, method):
    tree = random_tree(tuple(range(count)), Random(seed))
    logits = np.random.default_rng(seed).normal(0, 30, (5, count))
    routing = fuse(tree, votes(tree, [logits]), Fusion(method=method, head_weight=0.5))
    np.testing.assert_allclose(np.exp(routing.log_probabilities()).sum(axis=1), 1)


def test_with_only_the_encoders_voting_any_tree_is_their_ensemble():
    tree = from_nested([[0, 3, 4], [1, 2]])
    encoders = np.random.default_rng(0).normal(size=(2, 6, 5))
    routing = fuse(tree, votes(tree, encoders), Fusion(method="vote", temperature=0.5))
    np.testing.assert_allclose(
        np.exp(routing.log_probabilities()), softmax(encoders.sum(axis=0), axis=1)
    )


def test_soft_and_hard_routing_can_differ():
    networks = {ROOT: np.log([[0.4, 0.6]]), INNER: np.log([[0.45, 0.55]])}
    routing = fuse(TREE, votes(TREE, [np.zeros((1, 3))], networks), Fusion(method="soft"))
    assert np.exp(routing.log_probabilities())[0] == pytest.approx([0.4, 0.27, 0.33])
    assert [routing.scores(hard).argmax() for hard in (False, True)] == [0, 2]


def test_a_class_aware_ancestor_votes_below_it_and_a_binary_one_does_not():
    def inner_decision(networks):
        fusion = Fusion(method="vote", network_weight=1)
        return fuse(TREE, votes(TREE, [np.array([[0.0, 0, 2]])], networks), fusion).decisions[
            INNER
        ][0]

    assert np.diff(
        inner_decision({one_each((0, 1, 2)): np.array([[9.0, 4, 0]])})
    ) == pytest.approx(-1)
    assert np.diff(inner_decision({ROOT: np.array([[9.0, 4]])})) == pytest.approx(2)


@pytest.mark.parametrize("count", [2, 5, 27])
def test_the_probabilities_are_those_of_ndscape(count):
    tree = random_tree(tuple(range(count)), Random(count))
    logits = np.random.default_rng(count).normal(0, 3, (5, count))
    routing = fuse(tree, votes(tree, [logits]), Fusion(method="soft"))
    nodes = [Decided(np.exp(routing.decisions[split])) for split in tree.splits()]
    theirs = ndscape.ND.from_trained(list(tree.splits()), range(count), nodes)
    np.testing.assert_allclose(np.exp(routing.log_probabilities()), theirs.predict_proba(logits))
