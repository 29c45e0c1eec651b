import json
import os
import pickle
import time

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from treesearch.data import parallel, writer
from treesearch.data.clips import Clip, Source
from treesearch.data.dataset import Dataset, open_dataset
from treesearch.data.skeletons import NTU25
from treesearch.errors import UserError


@pytest.fixture
def rows(person):
    return [{"path": person(n, 10 + n), "label": n % 2, "subject": n} for n in range(9)]


def test_clips_come_back_from_every_row_group(rows, manifest, load, monkeypatch):
    monkeypatch.setattr(writer, "_ROW_GROUP_BYTES", 5000)
    data = pickle.loads(pickle.dumps(load("manifest", manifest(rows), layout="ntu25")))
    assert pq.ParquetFile(data.path).num_row_groups > 3
    for row, clip in zip(rows, data.iter_keypoints(), strict=True):
        assert_array_equal(clip, row["path"][:, None], strict=True)
    for number in 8, 0, 4, 5:
        assert_array_equal(data.keypoints(f"c{number}")[:, 0], rows[number]["path"])
    with pytest.raises(UserError, match="no clip 'c9'"):
        data.keypoints("c9")


def test_the_fingerprint_follows_content_and_not_names(rows, manifest, load):
    def fingerprint(change):
        path = manifest([rows[0] | change, *rows[1:]])
        return load("manifest", path, layout="ntu25", replace=True).fingerprint

    assert fingerprint({}) == fingerprint({"clip": "other"})
    changes = [{}, {"label": 1}, {"subject": 8}, {"split": "test"}, {"path": rows[0]["path"] + 1}]
    assert len(set(map(fingerprint, changes))) == len(changes)


def test_a_different_dataset_gives_way_only_to_replace(rows, manifest, load):
    old = load("manifest", manifest(rows), layout="ntu25")
    assert load("manifest", manifest(rows), layout="ntu25").fingerprint == old.fingerprint
    with pytest.raises(UserError, match="--replace"):
        load("manifest", manifest(rows[:3]), layout="ntu25")
    assert len(Dataset(old.path)) == 9
    assert len(load("manifest", manifest(rows[:3]), layout="ntu25", replace=True)) == 3
    assert len(list(old.iter_keypoints())) == 9


def test_an_interrupted_import_leaves_the_old_dataset_whole(rows, manifest, load, monkeypatch):
    old = load("manifest", manifest(rows), layout="ntu25")
    before = old.path.read_bytes()

    def clips():
        yield from (Clip(str(n), row["path"][:, None]) for n, row in enumerate(rows))
        assert old.path.read_bytes() == before
        raise KeyboardInterrupt

    monkeypatch.setattr(writer, "_ROW_GROUP_BYTES", 5000)
    with pytest.raises(KeyboardInterrupt):
        writer.store_dataset(old.path, Source(layout=NTU25, count=10, clips=clips()), "x", True)
    assert old.path.read_bytes() == before
    assert not list(old.path.parent.glob("*.partial"))


def test_a_newer_a_damaged_and_an_unknown_dataset_are_explained(tmp_path, rows, manifest, load):
    path = load("manifest", manifest(rows), layout="ntu25").path
    newer = {"treesearch": json.dumps({"version": 99})}
    pq.write_table(pq.read_table(path).replace_schema_metadata(newer), path.with_stem("newer"))
    os.truncate(path, 100)
    for name, message in ("newer", "Upgrade"), ("data", "damaged"), ("other", "data, newer"):
        with pytest.raises(UserError, match=message):
            open_dataset(name, tmp_path / "workspace")


def slow_square(number):
    time.sleep(0.002)
    return number**2, os.getpid()


def test_long_work_moves_to_workers_and_stays_in_order(monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_ALONE", 0.005)
    monkeypatch.setattr(parallel, "_worker_count", lambda: 2)
    squares, processes = zip(*parallel.map_in_order(slow_square, range(200)), strict=True)
    assert_array_equal(squares, np.arange(200) ** 2)
    assert processes[0] == os.getpid() != processes[-1]
