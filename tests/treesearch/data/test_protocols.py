import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treesearch.data.grouping import deal, hold_out
from treesearch.data.protocols import protocol_names, split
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


def sets_of(cells, folds):
    return [[{cells[clip] for clip in side} for side in sides(fold)] for fold in folds]


@pytest.mark.parametrize(
    ("protocol", "count"), [("loso", 6), ("cv3", 3), ("leave-out:Site", 3), (None, 2)]
)
def test_a_user_s_own_folds_test_each_clip_once(dataset, protocol, count):
    data = dataset(
        {"label": n % 2, "subject": n // 4, "site": "aAbbcc"[n // 4], "fold": n // 12}
        for n in range(24)
    )
    assert protocol_names(data) == ["folds", "fold0", "fold1", "holdout", "cv5", "loso"]
    folds = split(data, protocol).folds
    assert [len(fold.test) for fold in folds] == [24 // count] * count
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(24))
    assert all(sum(map(len, subjects)) == 6 for subjects in sets_of(data.subjects, folds))
    with pytest.raises(UserError, match=r"no column 'camera'.*site"):
        split(data, "leave-out:camera")


def test_a_family_stays_on_one_side(dataset):
    data = dataset({"label": n % 2, "subject": n // 2, "family": n // 4} for n in range(40))
    folds = split(data, "cv5").folds
    assert all(sum(map(len, found)) == 10 for found in sets_of(data.columns["family"], folds))


@pytest.fixture
def divided(tmp_path, dataset, person):
    """Eight files of four scenes. The last two and some other `tested` scenes are test clips."""

    def make(tested):
        for number in range(8):
            np.save(tmp_path / f"r{number}.npy", person(100 + number))
        return dataset(
            {"path": f"r{n // 4}.npy", "label": n % 2, "start_frame": n % 4 * 10}
            | {"end_frame": n % 4 * 10 + 10, "split": "test" if n > 23 or n in tested else "train"}
            for n in range(32)
        )

    return make


def trained_on(data, protocol=None):
    [fold] = split(data, protocol).folds
    return sorted([*fold.train, *fold.val])


def test_scenes_of_a_tested_file_do_not_train(divided):
    data = divided([0])
    assert trained_on(data) == list(range(4, 24))
    assert "published" in protocol_names(data)
    assert trained_on(data, "published") == list(range(1, 24))


def test_a_split_that_divides_every_file_is_refused(divided):
    with pytest.raises(UserError, match=r"share a recording.*holdout.*published"):
        split(divided(range(0, 24, 4)))


def test_a_released_dataset_keeps_its_split(divided, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("treesearch.data.writer.FORMAT_VERSION", 1)
        assert trained_on(divided([0])) == list(range(1, 24))
    with pytest.raises(UserError, match="--replace"):
        divided([0])


@pytest.mark.parametrize(("tested", "kept"), [([0], range(4, 16)), ([0, 4, 8], None)])
def test_a_stray_subject_does_not_train_unless_most_do(dataset, tested, kept):
    data = dataset(
        {"label": n % 2, "subject": n // 4, "split": "test" if n > 15 or n in tested else "train"}
        for n in range(24)
    )
    assert trained_on(data) == list(kept or sorted(set(range(16)) - set(tested)))
    assert kept or "3 subjects are in both" in split(data).note
