from dataclasses import replace

import numpy as np
import pytest

from search_spaces.loader import load_spec
from treesearch.data.clips import Source
from treesearch.data.dataset import Dataset
from treesearch.data.readers import ntu_names
from treesearch.data.skeletons import NTU25
from treesearch.data.writer import store_dataset
from treesearch.search.preparation import Selection
from treesearch.search.taxonomy import Taxonomy


@pytest.fixture(scope="module")
def ntu(tmp_path_factory):
    random = np.random.default_rng(0)
    names = [
        f"S001C001P{person:03}R001A{action:03}" for person in (1, 2, 3) for action in range(1, 121)
    ]
    clips = (
        replace(ntu_names.describe(n), keypoints=random.random((3, 1, 25, 3), np.float32))
        for n in names
    )
    path = tmp_path_factory.mktemp("ntu") / "ntu.parquet"
    source = Source(layout=NTU25, count=len(names), clips=clips, protocols=ntu_names.PROTOCOLS)
    store_dataset(path, source, "ntu", replace=False)
    return Dataset(path)


@pytest.mark.parametrize(
    ("preset", "count"), [("ntu60", 60), ("ntu120", 120), ("ntu120-mutual", 26)]
)
def test_each_ntu_preset_selects_its_own_classes_and_clips(ntu, preset, count):
    spec = load_spec(preset)
    selection = Selection.of(ntu, spec.protocol)
    clips, [fold] = selection.prepared()
    assert len(selection.classes) == count and clips.keypoints.shape == (3 * count, 64, 1, 25, 3)
    test = clips.subsets[fold.test]
    assert {ntu.subjects[row] for row in selection.rows[test]} == {"P003"}
    assert [selection.classes[label] for label in clips.labels] == [
        ntu.classes[ntu.labels[row]] for row in selection.rows
    ]
    assert "symmetric" in Taxonomy.of(selection.classes, spec).attributes.values
