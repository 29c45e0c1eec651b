import numpy as np
import pytest
from variants import import_variant

import treesearch
from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.registry.reproduction import save_sample
from treesearch.workspace import Workspace


@pytest.fixture(scope="module")
def ordered(generated, tmp_path_factory):
    """Its manifest puts the left person first, whoever moves most."""

    def keep(row, number):
        return number % 3 == 0 and row | {"main_person": "left"}

    workspace = Workspace.locate(tmp_path_factory.mktemp("workspace"))
    import_variant(workspace, generated, tmp_path_factory.mktemp("ordered"), "ordered", keep)
    return treesearch.open_dataset("ordered", workspace.root)


@pytest.mark.parametrize("main_person", ["", "first"])
def test_a_sample_has_only_clips_whose_people_the_model_leaves_in_order(
    ordered, main_person, tmp_path
):
    rows = np.arange(len(ordered))
    save_sample(tmp_path / "sample.npz", ordered, rows, rows, rows, main_person)
    saved = np.load(tmp_path / "sample.npz")
    for number, row in enumerate(saved["labels"]):
        served = clean_clip(saved[f"clip{number}"], ordered.layout, main_person)
        np.testing.assert_array_equal(served, ordered.keypoints(ordered.clips[row]))
    assert len(saved["labels"]) > len(rows) / 2
    assert (len(saved["labels"]) == len(rows)) == (main_person == "first")
