from random import Random
from types import SimpleNamespace

import ndscape
import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy.special import softmax

from search_spaces.builders import random_tree
from search_spaces.tree import from_nested
from treesearch.model.fusion import Fusion, Panel, one_each, route

TREE = from_nested([0, [1, 2]])
ROOT, INNER = TREE.splits()


def routed(tree, voters, networks=None, method="vote", **fusion):
    networks = networks or {}
    panel = Panel(
        clips=len(voters[0]),
        voters=[np.array(logits, float).__getitem__ for logits in voters],
        networks={groups: np.array(logits).__getitem__ for groups, logits in networks.items()},
    )
    mixtures = [[1] * (count + 1) for count in range(len(voters))]
    weights = [1] * len(networks)
    return route(
        tree, panel, Fusion(method=method, mixtures=mixtures, node_weights=weights, **fusion)
    )


@settings(max_examples=30)
@given(
    strategies.integers(2, 9),
    strategies.integers(0, 99),
    strategies.sampled_from(["vote", "soft"]),
)
def test_probabilities_sum_to_one(count, seed, method):
    tree = random_tree(tuple(range(count)), Random(seed))
    logits = np.random.default_rng(seed).normal(0, 30, (3, 5, count))
    routing = routed(tree, logits[:2], {tree.split: logits[2, :, :2]}, method, sureness=0.9)
    np.testing.assert_allclose(np.exp(routing.log_probabilities()).sum(axis=1), 1)


def test_with_only_the_voters_any_tree_is_their_ensemble():
    voters = np.random.default_rng(0).normal(size=(2, 6, 5))
    routing = routed(from_nested([[0, 3, 4], [1, 2]]), voters)
    np.testing.assert_allclose(
        np.exp(routing.log_probabilities()), softmax(voters.sum(axis=0), axis=1)
    )


def test_a_clip_asks_on_only_while_it_is_unsure_and_a_network_only_where_it_is():
    first = [[9, 0, 0], [0, 3, 3], [0, 9, 9], [3, 3, -9]]
    second = [[0, 99, 0], [0, 9, 0], [0, 0, 0], [0, 0, 0]]
    routing = routed(TREE, [first, second], {INNER: [[0, 9]] * 4}, sureness=0.9)
    assert routing.asked.tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 1, 0]]
    assert routing.scores(hard=False)[:3].argmax(axis=1).tolist() == [0, 1, 2]


def test_soft_and_hard_routing_can_differ():
    networks = {ROOT: np.log([[0.4, 0.6]]), INNER: np.log([[0.45, 0.55]])}
    routing = routed(TREE, [np.zeros((1, 3))], networks, "soft")
    assert np.exp(routing.log_probabilities())[0] == pytest.approx([0.4, 0.27, 0.33])
    assert [routing.scores(hard).argmax() for hard in (False, True)] == [0, 2]


def test_a_class_aware_ancestor_votes_below_it_and_a_binary_one_does_not():
    def inner_odds(networks):
        return np.diff(routed(TREE, [[[0, 0, 2]]], networks).decisions[INNER][0])

    assert inner_odds({one_each((0, 1, 2)): [[9.0, 4, 0]]}) == pytest.approx(-1)
    assert inner_odds({ROOT: [[9.0, 4]]}) == pytest.approx(2)


@pytest.mark.parametrize("count", [2, 5, 27])
def test_the_probabilities_are_those_of_ndscape(count):
    tree = random_tree(tuple(range(count)), Random(count))
    logits = np.random.default_rng(count).normal(0, 3, (5, count))
    routing = routed(tree, [logits], method="soft")
    decided = (np.exp(routing.decisions[split]) for split in tree.splits())
    nodes = [SimpleNamespace(predict_proba=lambda _, own=own: own) for own in decided]
    theirs = ndscape.ND.from_trained(list(tree.splits()), range(count), nodes)
    np.testing.assert_allclose(np.exp(routing.log_probabilities()), theirs.predict_proba(logits))


def test_one_voter_must_be_surer_than_two():
    first, silent = np.log([[0.95, 0.04, 0.01], [0.98, 0.01, 0.01]]), np.zeros((2, 3))
    routing = routed(TREE, [first, silent, silent], sureness=0.9)
    assert routing.asked.tolist() == [[1, 1, 0], [1, 0, 0]]
