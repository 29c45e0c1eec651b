import numpy as np

from treesearch.evaluation.significance import (
    clearly_best,
    enough_subjects,
    interval,
    paired_test,
)
from treesearch.workspace.tree_result import PairedTest, TreeResult

SUBJECTS = np.arange(400) // 40


def test_one_subjects_errors_are_no_significant_lead_and_widen_the_interval():
    always, but_one = np.ones(400, bool), SUBJECTS > 0
    assert paired_test(always, but_one).p_value < 1e-9
    assert paired_test(always, but_one, enough_subjects(SUBJECTS)).p_value == 1
    assert interval(but_one, SUBJECTS)[0] < 0.75 < 0.85 < interval(but_one)[0]


def test_a_lead_in_every_subject_is_significant():
    assert paired_test(np.ones(400, bool), np.arange(400) % 20 > 0, SUBJECTS).p_value < 0.01


def test_few_subjects_or_none_leave_the_clips_to_be_counted():
    assert enough_subjects(SUBJECTS // 2) is None and enough_subjects(np.arange(400)) is None


def test_a_gain_on_one_persons_takes_of_one_action_does_not_displace_the_default():
    losses = [np.ones(400), 1.0 * (SUBJECTS > 0)]
    assert clearly_best(losses) == 1 and clearly_best(losses, SUBJECTS) == 0


def test_only_a_significant_lead_beats():
    def verdict(wins, losses, p_value):
        test = PairedTest(only_first=wins, only_second=losses, p_value=p_value)
        fields = {"number": 1, "folds": [], "test": {}, "intervals": {}, "val": {}}
        return TreeResult(**fields, test_clips=99, against={"flat": test}).verdict()[0]

    assert "beats" in verdict(9, 0, 0.004) and "loses to" in verdict(0, 9, 0.004)
    assert "beats" not in verdict(5, 2, 0.45) and "chance could explain" in verdict(5, 2, 0.45)
