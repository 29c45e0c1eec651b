import numpy as np
import pandas as pd
import pytest

import treesearch
from treesearch.data.protocols import split
from treesearch.errors import UserError

SCENES = [
    ("a.npy", "wave", "ann", "train", 40, 70),
    ("a.npy", "clap", "ann", "train", 60, 100),
    ("b.npy", "wave", "bob", "test", 0, 30),
    ("c.npy", "clap", "cy", "train", 150, 190),
    ("d.npy", "wave", "di", "train", 10, 50),
]


def imported(folder, scenes):
    for number, name in enumerate("abcd"):
        np.save(folder / f"{name}.npy", np.random.default_rng(number).normal(size=(200, 25, 3)))
    columns = ["path", "label", "subject", "split", "start_frame", "end_frame"]
    pd.DataFrame(scenes, columns=columns).to_csv(folder / "m.csv", index=False)
    options = {"name": "d", "layout": "ntu25", "workspace": folder, "background": True}
    treesearch.import_dataset("manifest", folder / "m.csv", **options)
    return treesearch.open_dataset("d", folder)


def test_unmarked_time_is_a_class_that_stays_on_its_recording_s_side(tmp_path):
    data = imported(tmp_path, SCENES)
    rows = np.flatnonzero(data.labels == data.classes.index("background"))
    assert {data.clips[row][0] for row in rows} == set("abcd")
    for row in rows:
        name, span = data.clips[row].split("@")
        start, end = map(int, span.split("-"))
        own = [scene for scene in SCENES if scene[0][0] == name]
        assert all(end <= scene[4] or start >= scene[5] for scene in own) and end <= 200
        assert data.subjects[row] == own[0][2]
        assert (row in split(data).folds[0].test) == (name == "b")


def test_whole_clips_have_no_background(tmp_path):
    with pytest.raises(UserError, match="marks scenes"):
        imported(tmp_path, [(*scene[:4], None, None) for scene in SCENES[1:]])
