from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import treesearch
from search_spaces.loader import load_spec
from treesearch.cohort.columns import confound_kind
from treesearch.cohort.confounds import Confound, covariates
from treesearch.cohort.cross_fitting import seen_from
from treesearch.cohort.endpoints import ContinuousEndpoint, GroupEndpoint
from treesearch.cohort.folds import EXTERNAL
from treesearch.cohort.participants import Cohort
from treesearch.cohort.schedule import NetworkWork, migrated, voter_settings
from treesearch.cohort.subgroups import characteristics
from treesearch.search.budget import parse_budget
from treesearch.search.pace import Pace

ADOS = load_spec("ados")


def cohort_of(workspace, name, *settings):
    return Cohort.of(treesearch.open_dataset(name, workspace.root), load_spec("ados", settings))


def test_folds_are_stratified_and_keep_those_who_share_a_recording_together(workspace, interviews):
    def share(row):
        return row | {
            "path": row["path"].replace("003", "001"),
            "clip": row["path"] + row["scene"],
        }

    interviews("shared", 20, edit=share)
    cohort = cohort_of(workspace, "shared")
    folds, labels = cohort.partition.fold_of, cohort.endpoint.labels
    assert cohort.endpoint.classes == ("TD", "ASD") and len(set(cohort.groups)) == 19
    assert folds[0] == folds[2]
    assert [np.bincount(folds[labels == n]).tolist() for n in (0, 1)] == [[2] * 5] * 2
    again = cohort_of(workspace, "shared", "study.repeat=1").partition.fold_of
    assert again[0] == again[2] and (again != folds).any()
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
            "more than one label",
        ),
        ("single", lambda row: row | {"label": "TD"}, "compares two labels"),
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
    folds = np.array([*range(5), EXTERNAL])
    for outer in folds:
        leaks = {
            pair: 1.0 - (np.isin(folds, pair) & (outer in (*pair, EXTERNAL)))
            for pair in combinations(range(5), 2)
        }
        assert not seen_from(leaks | {(): 1.0 * (folds != EXTERNAL)}, outer, folds).any()


def test_an_age_is_read_as_a_number_or_refused_but_never_passed_over(workspace, interviews):
    interviews("exponent", 10, edit=lambda row: row | {"age": f"{float(row['age']):.2E}"})
    age, sex = covariates(cohort_of(workspace, "exponent"), ADOS.study)
    assert 4 < age.values.mean() < 12 and sex.headings == ["female", "male"]
    interviews("years", 10, edit=lambda row: row | {"age": f"{row['age']} years"})
    with pytest.raises(treesearch.UserError, match=r"'age' holds '.* years'"):
        covariates(cohort_of(workspace, "years"), ADOS.study)


def test_only_a_plain_name_makes_a_column_a_confound():
    known = ["age_years", "Age (months)", "child's age", "ageMonths", "Sex (M/F)", "site_id"]
    assert list(map(confound_kind, known)) == ["age"] * 4 + ["sex", "site"]
    others = ["ados_css", "mental age", "age_at_diagnosis", "language", "stage", "iq", "label"]
    assert not any(map(confound_kind, others))


def test_sites_that_cannot_be_left_out_in_turn_are_refused(workspace, interviews):
    interviews("two-sites", 10, edit=lambda row: row | {"site": row["label"]})
    with pytest.raises(treesearch.UserError, match="mark its rows `test`"):
        cohort_of(workspace, "two-sites", "protocol=leave-out:site")


def test_a_small_subgroup_is_neither_shown_nor_found_by_subtraction():
    endpoint = GroupEndpoint(classes=("TD", "ASD"), labels=np.arange(44) % 2, fusions=())
    site = Confound("site", "ABCD", np.eye(4)[np.repeat([0, 1, 2, 3], [20, 12, 10, 2])], True)
    sex = Confound("sex", "FM", np.eye(2)[np.repeat([0, 1], [4, 40])], True)
    assert characteristics([site, sex], endpoint, np.ones(44, bool))[2:] == [
        ["site: A", "10 (45%)", "10 (45%)"],
        ["site: B", "6 (27%)", "6 (27%)"],
        ["site: the rest", "6 (27%)", "6 (27%)"],
        ["sex", "too few to show", "too few to show"],
    ]


def test_the_budget_that_is_advised_buys_networks():
    work = NetworkWork(
        spec=ADOS, size="tiny", folds=5, windows=240, attributes=1, pace=Pace(0.1, 16), slots=2
    )
    assert work.plan(40, 100).voters == 0
    assert work.plan(100, parse_budget(work.budget_needed(100))).voters == 1
    assert replace(work, pace=Pace(0.015, 16)).plan(20, 100).voters == 1


def test_a_released_plan_goes_on_with_its_steps_under_the_new_stages():
    work = NetworkWork(
        spec=ADOS, size="tiny", folds=5, windows=240, attributes=0, pace=Pace(0.01, 16), slots=1
    )
    plan = work.plan(0, 1000)
    released = plan.model_copy(update={"ends": {"nodes": 740, "structures": 920, "fusion": 1000}})
    assert migrated(released) == plan


def test_the_candidate_networks_differ_in_warm_up_and_ms2l_weights():
    drawn = voter_settings(load_spec("ados", ["ms2l.mode=[off, pretrain]"]), 4)
    assert [one["ms2l.mode"] for one in drawn] == ["off", "pretrain"] * 2
    assert drawn[1]["ms2l.jigsaw_weight"] != drawn[3]["ms2l.jigsaw_weight"]
    assert len({one["iam.frozen_share"] for one in drawn}) == 4


def test_a_useless_input_does_not_correlate_with_an_outcome_that_differs_by_site():
    random, sites = np.random.default_rng(0), np.arange(90) // 30
    everyone = np.ones(90, bool)
    endpoint = ContinuousEndpoint.of("score", 3.0 * sites + random.normal(size=90), everyone)
    judged = endpoint.fuse("ridge", [random.normal(size=(90, 1))], [False], everyone, sites).judged
    assert np.corrcoef(endpoint.forecasts(judged)[0], endpoint.values)[0, 1] < -0.8
    assert abs(endpoint.merit(judged.scores)) < 0.2


def test_a_node_of_the_outcome_is_never_fused_upside_down():
    values, everyone = np.arange(30.0), np.ones(30, bool)
    endpoint, folds = ContinuousEndpoint.of("score", values, everyone), np.arange(30) % 3
    node, confound = (
        endpoint.fuse("ridge", [-values[:, None]], [direct], everyone, folds).judged.scores
        for direct in (True, False)
    )
    assert endpoint.merit(node) == pytest.approx(0, abs=0.01) and endpoint.merit(confound) > 0.9


def test_beating_a_baseline_that_is_worse_than_chance_is_no_lead():
    labels, noise = np.arange(40) % 2, np.random.default_rng(0).normal(size=(40, 1))
    endpoint = GroupEndpoint(classes=("TD", "ASD"), labels=labels, fusions=())
    lead = endpoint.estimate(noise, np.arange(40), baseline=-1.0 * labels[:, None])
    assert lead.low < 0 and lead.value == pytest.approx(endpoint.merit(noise) - 0.5)
