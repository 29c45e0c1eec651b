from dataclasses import replace

import numpy as np
from bodies import skeleton

from trainables.graph import adjacency, parents


def test_partitions_are_self_inward_and_outward_neighbours():
    root, inward, outward = adjacency(skeleton(), 1)
    np.testing.assert_allclose(np.diag(root), [1 / 2, 1 / 5, 1 / 2, 1 / 2, 1 / 2])
    np.testing.assert_allclose(inward[:, 1], [1 / 2, 0, 1 / 2, 1 / 2, 1 / 2])
    np.testing.assert_allclose(outward[1], [1 / 5, 0, 1 / 5, 1 / 5, 1 / 5])
    np.testing.assert_allclose((root + inward + outward).sum(axis=1), 1)


def test_two_people_start_unconnected():
    pair = adjacency(skeleton(), 2)
    assert pair.shape == (3, 10, 10)
    assert not pair[:, :5, 5:].any() and not pair[:, 5:, :5].any()
    np.testing.assert_array_equal(pair[:, 5:, 5:], adjacency(skeleton(), 1))


def test_a_part_without_bones_to_the_rest_hangs_from_the_centre():
    broken = replace(skeleton(), bones=((0, 1), (0, 2), (3, 4)))
    assert parents(broken).tolist() == [1, 1, 0, 1, 1]
    np.testing.assert_allclose(adjacency(broken, 1).sum(axis=(0, 2)), 1)
