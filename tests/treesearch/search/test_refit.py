"""How the refit spreads over a cluster, with stand-in networks."""

from dataclasses import replace

import pytest
from planted import STEP_SECONDS, FakeClock, planted
from stand_ins import fold_context, roomy_plan

from treesearch.search.context import FoldContext
from treesearch.search.fold import search_fold
from treesearch.search.planner import Workload

SETTINGS = {"ms2l.mode": "off", "encoders.ridge": "false", "nodes.trials": 0}
STEPS = 60_000
ALONE_SECONDS = STEPS * STEP_SECONDS


@pytest.fixture(scope="module")
def chosen(workspace, tmp_path_factory):
    journal, workers = tmp_path_factory.mktemp("refit") / "journal", planted(lambda recipe: 1.0)
    with fold_context(workspace, journal, "toy", workers=workers, **SETTINGS) as (context, _):
        context = replace(context, clock=FakeClock(), is_last=True)
        plan = roomy_plan(40_000).model_copy(update={"step_seconds": 0.05})
        yield context, plan, search_fold(context, plan, "")


@pytest.fixture
def refit(chosen, monkeypatch):
    context, plan, selected = chosen
    many_clips = Workload(train=50_000, val=0, test=0, classes=12)
    monkeypatch.setattr(FoldContext, "workload", many_clips)
    plan.refit_steps, plan.refit_shards = {}, {}

    def recipes(slots, seconds):
        context.workers.slots = slots
        after = selected.refit(selected.choice, context.subsets.train_and_val, seconds)
        return [part.member.job.recipe for part in after.parts], context.workers.kept

    return recipes


def test_more_workers_buy_the_batches_that_one_has_no_time_for(refit):
    recipes, kept = refit(16, ALONE_SECONDS / 3)
    assert [(recipe.shards, recipe.batches) for recipe in recipes] == [(4, STEPS)] * 2
    assert kept == 16


def test_a_resumed_refit_asks_for_the_same_networks_on_any_cluster(refit):
    assert refit(16, ALONE_SECONDS / 3)[0] == refit(2, 1)[0]


def test_without_spare_workers_each_network_trains_alone_and_the_rest_go(refit):
    recipes, kept = refit(3, ALONE_SECONDS / 3)
    assert [recipe.shards for recipe in recipes] == [1, 1] and kept == 2
    assert all(recipe.steps < STEPS / 3 for recipe in recipes)


def test_a_training_with_time_enough_is_not_shared(refit):
    recipes, _ = refit(16, 2 * ALONE_SECONDS)
    assert [(recipe.shards, recipe.steps) for recipe in recipes] == [(1, STEPS)] * 2
