import numpy as np
import pytest
import torch

from trainables.descriptors import Descriptors, resampled
from trainables.graph import Skeleton
from trainables.ridge import Ridge, RidgeProblem

LABELS, GROUPS = np.arange(24) % 3, np.arange(24) // 6


@pytest.fixture(scope="module", params=[(3, 2), (2, 1)], ids=["3D pairs", "2D"])
def described(request):
    dimensions, people = request.param
    bones = ((0, 1), (1, 2), (1, 3))
    shape = {"joints": 4, "bones": bones, "mirror": ((2, 3),), "center": 1}
    skeleton = Skeleton(**shape, dimensions=dimensions, people=people)
    noise = np.random.default_rng(0).normal(0, 0.05, (24, 64, people, 4, dimensions))
    waves = np.sin(np.linspace(0, 6, 64) * (1 + LABELS[:, None]))
    clips = torch.tensor(noise + np.arange(4)[:, None] * waves[:, :, None, None, None]).half()
    return Descriptors.fitted(skeleton, clips), clips


def test_leaving_a_group_out_equals_a_fit_without_it(described):
    descriptors, clips = described
    problem = RidgeProblem(descriptors, clips, 3, mirrored=True, swapped=True)
    without = problem.fitted(np.where(GROUPS == 2, -1, LABELS), 3, scale=1)
    scores = problem.left_out(LABELS, 3, GROUPS)
    np.testing.assert_allclose(scores[GROUPS == 2], without.logits(clips[GROUPS == 2]), atol=2e-3)
    assert (scores.argmax(axis=1) == LABELS).all()


def test_its_weights_are_all_of_it_and_none_grows_with_the_clips(described):
    descriptors, clips = described
    few, many = (
        RidgeProblem(descriptors, clips[:n], 1, False, False).fitted(LABELS[:n], 3, 1)
        for n in (6, 24)
    )
    assert [w.shape for w in few.weights().values()] == [w.shape for w in many.weights().values()]
    loaded = Ridge.of(descriptors.skeleton, many.weights())
    np.testing.assert_array_equal(loaded.logits(clips), many.logits(clips))


def test_a_clip_is_described_alike_alone_and_a_still_one_finitely(described):
    descriptors, clips = described
    together = descriptors(resampled(torch.cat([clips, torch.zeros_like(clips[:1])])))
    torch.testing.assert_close(
        descriptors(resampled(clips[5:6]))[0], together[5], atol=1e-4, rtol=0
    )
    assert together.isfinite().all()
