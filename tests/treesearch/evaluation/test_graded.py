import numpy as np
import pytest

from search_spaces.tree import fan, from_nested
from treesearch.evaluation.graded import calibrate_thresholds, graded_points
from treesearch.model.fusion import log_softmax
from treesearch.model.paths import Paths

TREE = from_nested([[[0, 1], [2, 3]], [[4, 5], [6, 7]]])


def confused_in_pairs(seed, sharpness=1.0):
    """Log-probabilities that are calibrated at a sharpness of 1, and labels."""
    random = np.random.default_rng(seed)
    logits = np.repeat(random.normal(0, 8, (4000, 4)), 2, axis=1) + random.normal(0, 2, (4000, 8))
    return log_softmax(sharpness * logits), (logits + random.gumbel(size=logits.shape)).argmax(1)


def test_an_unsure_clip_stops_at_the_node_over_its_doubt():
    paths, chances = (
        Paths(TREE),
        np.array([[0.55, 0.45, 0, 0, 0, 0, 0, 0], [0, 0, 1.0, 0, 0, 0, 0, 0]]),
    )
    [eager, careful] = paths.stops(chances, chances.argmax(axis=1), [0, 10])
    assert [paths.nodes[stop].classes for stop in eager] == [(0,), (2,)]
    assert [paths.nodes[stop].classes for stop in careful] == [(0, 1), (2,)]
    assert paths.vagueness[careful] == pytest.approx([1 / 3, 0])


@pytest.mark.parametrize("sharpness", [1, 1.5])
def test_the_asked_accuracy_is_reached_on_new_clips_less_vaguely_than_by_refusal(sharpness):
    seen, (new, labels) = confused_in_pairs(0, sharpness), confused_in_pairs(1, sharpness)
    thresholds = [calibrate_thresholds(tree, *seen) for tree in (TREE, fan(range(8)))]
    for point in graded_points(TREE, *thresholds, np.exp(new), new.argmax(axis=1), labels):
        assert point.accuracy == pytest.approx(point.asked, abs=0.02)
        assert point.vagueness < 0.7 * point.refusal_vagueness
