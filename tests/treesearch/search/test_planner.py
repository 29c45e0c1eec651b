from types import SimpleNamespace

import pytest

from dashboards.durations import duration
from search_spaces.loader import load_spec
from treesearch.errors import UserError
from treesearch.search.budget import check_budget, parse_budget
from treesearch.search.planner import Workload, make_plan

CPU = {"tiny": 0.03, "small": 0.07, "medium": 0.3, "large": 3.0, "paper": 9.0}
GPU = {"tiny": 0.004, "small": 0.004, "medium": 0.006, "large": 0.012, "paper": 0.03}


def plan(seconds, paces=CPU, slots=2, clips=320, shares=1, preset="auto"):
    clock, spec = SimpleNamespace(used=15), load_spec(preset)
    work = Workload(train=clips, val=clips // 4, test=clips, classes=120)
    return make_plan(
        spec, work, clock=clock, end=seconds, shares=shares, slots=slots, step_seconds=paces.get
    )


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10m", 600), ("1h30m", 5400), ("1.5 Hours", 5400), ("3 min", 180)],
)
def test_budgets_are_read(text, seconds):
    assert parse_budget(text) == parse_budget(duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["10", "", "-3m", "soon", "5ms", "100d"])
def test_other_budgets_are_refused(text):
    with pytest.raises(UserError, match="budget"):
        parse_budget(text)


def test_a_minute_is_enough_for_a_few_hundred_clips_even_in_folds():
    check_budget(60, 900, 1)
    check_budget(60, 400, 5)
    with pytest.raises(UserError, match="Give --budget 2m20s or more"):
        check_budget(60, 114_000, 1)


@pytest.mark.parametrize("seconds", [60, 180, 600, 86400])
def test_the_stages_fill_the_time_in_order(seconds):
    made = plan(seconds)
    ends = list(made.ends.values())
    assert ends == sorted(ends) and ends[-1] == pytest.approx(seconds)
    assert 15 + min(made.trial_steps, made.most_steps) * made.step_seconds < made.ends["encoders"]


def test_a_fold_takes_only_its_share():
    assert plan(615, shares=4).ends["fusion"] == pytest.approx(165)


def test_more_time_or_better_hardware_buys_a_larger_network():
    sizes = [plan(180).size, plan(1800).size, plan(86400, GPU, slots=8, clips=50_000).size]
    assert sizes == ["tiny", "small", "paper"]


def test_time_is_kept_for_scoring_a_large_test_split():
    made = plan(600, clips=100_000)
    testing = 100_000 * made.clip_seconds
    assert made.ends["fusion"] - made.ends["nodes"] > testing * made.voters / 2
    assert made.node_networks == 0
    with pytest.raises(UserError, match="too small to train the network tiny"):
        plan(200, clips=100_000, preset="paper")


def test_a_network_too_slow_for_the_budget_is_refused():
    with pytest.raises(UserError, match=r"a step takes 9 s\. Give --budget \d+m"):
        plan(180, dict.fromkeys(CPU, 9.0), preset="paper")


def test_the_ridge_model_is_left_to_decide_where_no_network_can_be_trained():
    made = plan(180, dict.fromkeys(CPU, 9.0))
    assert made.voters == 0 and "Give --budget" in made.shortfall


def test_the_nodes_share_grows_with_the_budget_and_the_cluster():
    def share(seconds, *more, **changes):
        ends = plan(seconds, *more, **changes).ends
        return (ends["nodes"] - ends["structures"]) / seconds

    assert share(180) < share(1800) < share(1800, slots=16)
    for pace in (0.03, 0.3):
        day = (86400, dict.fromkeys(GPU, pace), 64, 50_000)
        assert share(*day, preset="ntu120") > 1 / 3
        assert plan(*day, preset="ntu120").node_networks > 50


def test_a_size_whose_work_rules_it_out_is_not_timed():
    clock, spec, timed = SimpleNamespace(used=15), load_spec("auto"), set()
    work = Workload(train=320, val=80, test=320, classes=27)
    clip_work = {
        name: round(1e9 * CPU[name] / size.batch_size) for name, size in spec.network.sizes.items()
    }

    def step_seconds(size):
        timed.add(size)
        return CPU[size]

    for end in (180, 3600, 36_000):
        settings = {"clock": clock, "end": end, "shares": 1, "slots": 2}
        timed.clear()
        by_timing = make_plan(spec, work, **settings, step_seconds=CPU.get)
        spared = make_plan(
            spec, work, **settings, step_seconds=step_seconds, clip_work=clip_work.get
        )
        assert spared == by_timing and "paper" not in timed
        assert ("large" in timed) == (end == 36_000)
