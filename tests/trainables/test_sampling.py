import numpy as np
import pytest
import torch

from trainables.sampling import balancing_weights, epoch_order, is_imbalanced, stratified_sample


@pytest.mark.parametrize(
    ("counts", "expected"), [([46, 18, 30], False), ([100, 1], True), ([9], False), ([], False)]
)
def test_only_clear_imbalance_counts(counts, expected):
    labels = np.repeat(np.arange(len(counts)), counts)
    assert is_imbalanced(np.append(labels, [-1] * 500)) == expected


def test_a_balanced_epoch_draws_the_classes_equally_and_in_time_every_clip():
    labels = np.repeat([0, 1, 2], [280, 18, 2])
    weights, generator = torch.tensor(balancing_weights(labels)), torch.Generator().manual_seed(0)
    epochs = [epoch_order(torch.arange(300), weights, generator).numpy() for _ in range(30)]
    np.testing.assert_allclose(np.bincount(labels[epochs[0]]), 100, atol=8)
    assert len(np.unique(epochs)) == 300


def test_a_sample_of_a_full_grid_has_every_class_in_proportion():
    labels = np.append(np.tile(np.arange(60), 50), 60)
    counts = np.bincount(labels[stratified_sample(labels, 1000)])
    assert counts.tolist() == [13] * 60 + [1]
    assert stratified_sample(labels[:900], 1000).tolist() == list(range(900))
