import numpy as np
import pytest

import treesearch
from search_spaces.loader import load_spec
from treesearch.cohort.confounds import covariates
from treesearch.cohort.cross_fitting import PAIRS, CrossScores
from treesearch.cohort.participants import Cohort


def cohort_of(workspace, name):
    return Cohort.of(treesearch.open_dataset(name, workspace.root), load_spec("ados"))


def test_folds_are_stratified_and_keep_those_who_share_a_recording_together(workspace, interviews):
    def share(row):
        return row | {
            "path": row["path"].replace("003", "001"),
            "clip": row["path"] + row["scene"],
        }

    interviews("shared", 20, edit=share)
    cohort = cohort_of(workspace, "shared")
    assert cohort.classes == ("TD", "ASD") and len(set(cohort.groups)) == 19
    assert cohort.folds[0] == cohort.folds[2]
    assert [np.bincount(cohort.folds[cohort.labels == n]).tolist() for n in (0, 1)] == [
        [2] * 5
    ] * 2
    assert list(cohort.attributes(None)) == ["object interaction"]


def test_the_participant_is_stored_first_wherever_the_file_lists_them(workspace, interviews):
    interviews("ordered", 10)
    dataset = treesearch.open_dataset("ordered", workspace.root)
    heights = np.array([np.ptp(clip[0, :, :, 1], axis=1) for clip in dataset.iter_keypoints()])
    assert set(dataset.columns["main_person"]) == {"first", "second"}
    assert (heights[:, 0] < heights[:, 1]).all()


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        (
            "both",
            lambda row: row | {"subject": row["subject"].replace("002", "001")},
            "both labels",
        ),
        ("three", lambda row: row | {"label": row["scene"]}, "compares two labels"),
        ("few", lambda row: row["subject"] < "participant009" and row, "need 5 participants"),
        ("nameless", lambda row: row | {"subject": ""}, "has no subject"),
    ],
)
def test_a_manifest_that_cannot_make_a_study_is_refused(
    workspace, interviews, name, edit, message
):
    interviews(name, 10, edit=edit)
    with pytest.raises(treesearch.UserError, match=message):
        cohort_of(workspace, name)


def test_a_score_comes_from_models_that_saw_neither_its_fold_nor_the_outer_one():
    folds = np.arange(5)
    for outer in range(5):
        leaks = {pair: ~(np.isin(folds, pair) & (outer in pair)) * 1.0 for pair in PAIRS}
        assert not CrossScores(leaks).seen_from(outer, folds).any()


def test_an_age_is_read_as_a_number_or_refused_but_never_passed_over(workspace, interviews):
    interviews("exponent", 10, edit=lambda row: row | {"age": f"{float(row['age']):.2E}"})
    assert 4 < covariates(cohort_of(workspace, "exponent"), None, ())["age"].mean() < 12
    interviews("years", 10, edit=lambda row: row | {"age": f"{row['age']} years"})
    with pytest.raises(treesearch.UserError, match=r"'age' holds '.* years'"):
        covariates(cohort_of(workspace, "years"), None, ())
