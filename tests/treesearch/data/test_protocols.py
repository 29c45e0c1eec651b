import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treesearch.data.grouping import deal, hold_out
from treesearch.data.protocols import split
from treesearch.errors import UserError


@pytest.fixture
def dataset(person, manifest, load):
    def make(rows):
        rows = [{"path": person(seed, 12), **row} for seed, row in enumerate(rows)]
        return load("manifest", manifest(rows), layout="ntu25")

    return make


def sides(fold):
    return fold.train, fold.val, fold.test


@pytest.mark.parametrize("protocol", [None, "CV5"])
def test_no_subject_and_no_copy_is_on_two_sides(dataset, person, protocol):
    rows = [{"label": n % 2, "subject": n // 4} for n in range(60)]
    rows[0]["path"], rows[59]["path"] = person(99)[:25], person(99)[15:]
    data = dataset([*rows, {"label": "", "subject": 1}])
    folds = split(data, protocol).folds
    for fold in folds:
        assert sorted(np.concatenate(sides(fold))) == list(range(60))
        subjects = [{data.subjects[clip] for clip in side} for side in sides(fold)]
        assert sum(map(len, subjects)) == 15
        assert any({0, 59} <= set(side) for side in sides(fold))
        assert all(set(data.labels[side]) == {0, 1} for side in sides(fold))
        assert 8 <= len(fold.val) <= 12
    tested = np.concatenate([fold.test for fold in folds])
    assert len(set(tested)) == len(tested) == (60 if protocol else 12)


def test_a_split_is_the_same_on_every_machine(dataset):
    [fold] = split(dataset({"label": n % 2} for n in range(20))).folds
    assert (fold.val.tolist(), fold.test.tolist()) == ([3, 6, 8, 9], [5, 11, 14, 18])


def test_one_label_for_each_subject_is_stratified(dataset):
    data = dataset({"label": n < 20, "subject": n // 2} for n in range(60))
    for fold in split(data, "cv5").folds:
        assert np.bincount(data.labels[fold.test]).tolist() == [8, 4]
        assert set(data.labels[fold.val]) == {0, 1}


def test_a_class_with_one_clip_stays_in_training(dataset):
    [fold] = split(dataset({"label": label} for label in "aaabbbc")).folds
    assert [len(side) for side in sides(fold)] == [3, 2, 2]
    assert 6 in fold.train


def test_scenes_of_one_recording_stay_together(tmp_path, dataset, person):
    for number in range(5):
        np.save(tmp_path / f"r{number}.npy", person(100 + number))
    data = dataset(
        {
            "path": f"r{n // 4}.npy",
            "label": n % 2,
            "start_frame": n % 4 * 10,
            "end_frame": n % 4 * 10 + 10,
        }
        for n in range(20)
    )
    assert [len(set(side // 4)) for side in sides(split(data).folds[0])] == [3, 1, 1]


def test_a_single_subject_is_split_by_clip_and_the_note_says_so(dataset):
    protocol = split(dataset({"label": n % 2, "subject": "one"} for n in range(10)))
    assert [len(side) for side in sides(protocol.folds[0])] == [6, 2, 2]
    assert "same people" in protocol.note


def test_training_copies_of_test_clips_are_left_out_unless_published(dataset, person):
    rows = [{"label": n % 2, "split": "Train" if n < 10 else "TEST"} for n in range(14)]
    rows[13] |= {"label": "only in test"}
    rows[0]["path"] = person(12, 12)
    data = dataset(rows)
    for name, first in (None, 1), ("published", 0):
        protocol = split(data, name)
        [fold] = protocol.folds
        assert sorted([*fold.train, *fold.val]) == list(range(first, 10))
        assert fold.test.tolist() == [10, 11, 12, 13]
        assert "1 training" in protocol.note


@pytest.mark.parametrize(
    ("named", "val", "test"),
    [
        (["train"] * 4 + ["val", "test"], [4], [5]),
        (["train"] * 4 + ["val", "val"], None, [4, 5]),
        ([""] * 5 + ["test"], None, [5]),
    ],
)
def test_a_manifest_names_its_own_split(dataset, named, val, test):
    [fold] = split(dataset({"label": "x", "split": side} for side in named)).folds
    assert fold.test.tolist() == test
    assert fold.val.tolist() == val if val else len(fold.val) == 1


def test_what_cannot_be_split_is_refused(dataset):
    data = dataset({"label": label} for label in "abc")
    for protocol, message in (None, "too few clips"), ("cv5", "has 3"), ("x", "holdout, cv5"):
        with pytest.raises(UserError, match=message):
            split(data, protocol)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9)), min_size=1, max_size=60))
def test_groups_stay_whole_and_every_class_stays_in_training(clips):
    labels, groups = np.array(clips).T
    held = hold_out(labels, groups)
    assert set(labels[~held]) == set(labels)
    assert not set(groups[held]) & set(groups[~held])
    assert held.any() == any(set(labels[groups != group]) == set(labels) for group in groups)
    folds = deal(labels, groups, 5)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert len(set(folds)) == min(5, len(set(groups)))
