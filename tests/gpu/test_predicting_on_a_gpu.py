"""A saved model on a CUDA device. Every test skips without one."""

import numpy as np
import pytest
import torch
from bodies import skeleton, toy_clips
from toy_model import probabilities, toy_model

from treesearch.model.checked_model import CheckedModel
from treesearch.model.cohort_model import CohortNode

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")


@pytest.mark.parametrize(("people", "dimensions"), [(2, 3), (1, 2)])
def test_a_loaded_model_takes_the_gpu_and_predicts_as_on_a_cpu(people, dimensions, tmp_path):
    model, clips = toy_model(people, dimensions)
    model.save(tmp_path)
    torch.backends.cudnn.allow_tf32 = True
    loaded = CheckedModel.load(tmp_path).model
    assert loaded.device == "cuda"
    expected, found = model.predict(clips), loaded.predict(clips)
    assert [each.cost for each in found] == [each.cost for each in expected]
    np.testing.assert_allclose(probabilities(found), probabilities(expected), atol=1e-4)
    np.testing.assert_allclose(loaded.embed(clips), model.embed(clips), atol=1e-4)
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize("kind", ["ridge", "networks"])
def test_each_kind_of_voter_works_on_the_gpu(kind):
    model, _ = toy_model(people=1)
    windows = toy_clips(count=600).keypoints
    parts = {"ridge": model.ridge, "networks": model.encoders}
    node = CohortNode(name=kind, sides=((0, 1), (2, 3)), **{kind: parts[kind]})
    scorer = node.scorer(skeleton(), "cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    found = scorer(windows)
    assert torch.cuda.max_memory_allocated() > before + windows.nbytes
    np.testing.assert_allclose(found, node.scorer(skeleton(), "cpu")(windows), atol=1e-3)
