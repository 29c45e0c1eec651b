import numpy as np
import pytest
from stand_ins import run_task
from variants import import_variant

import treesearch
from treesearch.model.checked_model import CheckedModel
from treesearch.model.pyfunc import _load_pyfunc
from treesearch.model.timeline import has_timeline
from treesearch.model.tree_model import TreeModel
from treesearch.workspace import Workspace


def test_swapping_the_people_flips_the_answer(workspace, generated, tmp_path):
    def keep(row, number):
        return row["label"] in ("push", "kick someone") and row | {"main_person": "first"}

    import_variant(workspace, generated, tmp_path, "roles", keep)
    changes = {"encoders.trials": 1, "recipe.max_epochs": 60}
    result, _ = run_task(workspace, tmp_path, "roles", "dominance", **changes)
    assert result.test["fused"] == 1

    dataset, model = (
        treesearch.open_dataset("roles", workspace.root),
        TreeModel.load(tmp_path / "model"),
    )
    clips = [dataset.keypoints(clip) for clip in dataset.clips]
    listed, swapped = model.predict(clips), model.predict([clip[:, ::-1] for clip in clips])
    assert {found.label for found in listed} == {"the first person acts"}
    assert {found.label for found in swapped} == {"the second person acts"}
    np.testing.assert_allclose(
        [found.probability for found in listed], [found.probability for found in swapped], atol=0.1
    )


def test_without_roles_it_is_refused(workspace):
    with pytest.raises(treesearch.UserError, match="main_person column"):
        treesearch.search("dominance", data="toy", workspace=workspace.root)


def test_a_model_that_learned_people_in_a_manifests_order_keeps_the_order_given(
    generated, tmp_path
):
    def keep(row, number):
        return row["label"] in ("push", "kick someone") and row | {"main_person": "left"}

    workspace = Workspace.locate(tmp_path / "workspace")
    import_variant(workspace, generated, tmp_path, "roles", keep)
    changes = {"encoders.trials": 1, "nodes.trials": 0, "recipe.swap_people": "false"}
    run_task(workspace, tmp_path, "roles", **changes)
    model = TreeModel.load(tmp_path / "model")
    clips = list(treesearch.open_dataset("roles", workspace.root).iter_keypoints())
    clips += [clip[:, ::-1] for clip in clips]
    served = _load_pyfunc(str(tmp_path / "model")).predict(clips, {"check": False})
    expected = [found.probability for found in model.predict(clips)]
    np.testing.assert_allclose(served["probability"], expected, atol=1e-4)
    assert has_timeline(CheckedModel.load(tmp_path / "model"))
