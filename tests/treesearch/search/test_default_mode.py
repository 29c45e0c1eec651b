"""Folds whose trials are not counted out, as by default: on a fake clock, with many workers."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
from planted import STEP_SECONDS, FakeClock, planted
from stand_ins import fold_context

from search_spaces.hyperparameters import suggest_encoder
from search_spaces.studies import ask, completed
from treesearch.errors import UserError
from treesearch.search.fold import search_fold
from treesearch.search.fold_result import finish_fold
from treesearch.search.planner import make_plan
from treesearch.search.stages.encoders import encoder_study, search_encoders

DEFAULTS = {
    "encoders.trials": "null",
    "nodes.trials": "null",
    "recipe.max_epochs": 2000,
    "encoders.ridge": "false",
}


@contextmanager
def planned(workspace, tmp_path, miss, slots, seconds, preset="auto", **changes):
    clock = FakeClock()
    arguments = (workspace, tmp_path / "journal", "toy", preset, planted(miss, slots, clock))
    with fold_context(*arguments, **DEFAULTS | changes) as (context, selection):
        timing = {"clock": clock, "end": seconds, "shares": 1, "slots": slots}
        plan = make_plan(
            context.spec, context.workload, step_seconds=lambda _: STEP_SECONDS, **timing
        )
        yield replace(context, clock=clock), plan, selection.rows


def finished(context, plan, rows):
    return finish_fold(context, search_fold(context, plan, ""), plan, rows).result


def is_node(recipe):
    return recipe.learning_rate <= 0.001


def test_five_minutes_try_several_loss_weights_and_warmups(workspace, tmp_path):
    with planned(workspace, tmp_path, lambda _: 0.3, 2, 300) as (context, plan, rows):
        result = finished(context, plan, rows)
    recipes = [job.recipe for job in context.workers.jobs if job.validate]
    assert len({r.ms2l.motion_weight for r in recipes if r.ms2l}) >= 4
    assert len({r.warmup.frozen_share for r in recipes}) >= 4
    assert 0.8 * 300 < context.clock.used < 1.05 * 300
    assert result.encoders == result.ensemble == 6


def test_what_screening_clearly_finds_is_given_to_the_full_trials(workspace, tmp_path):
    def miss(recipe):
        return 0.0 if recipe.ms2l and not recipe.ms2l.fade_share else 4.0

    with planned(workspace, tmp_path, miss, 2, 300) as (context, plan, _):
        search_encoders(context, plan)
        first = encoder_study(context, plan).trials[0]
    assert first.params["ms2l.mode"] == "joint"


def test_on_many_workers_good_nodes_of_many_trees_join_and_the_ensemble_keeps_up(
    workspace, tmp_path
):
    def miss(recipe):
        return -0.7 if is_node(recipe) else 4

    changes = {"nodes.trials": 60, "nodes.learning_rate": 0.001, "encoders.screening_share": 0}
    with planned(workspace, tmp_path, miss, 16, 60, **changes) as (context, plan, rows):
        result = finished(context, plan, rows)
    nodes = [job for job in context.workers.jobs if job.validate and is_node(job.recipe)]
    assert len({job.groups for job in nodes}) > len(result.nodes)
    assert any(job.recipe.ms2l for job in nodes) and len({job.recipe.warmup for job in nodes}) > 3
    assert any(node.own_network for node in result.nodes)
    assert result.test["fused_log_loss"] < result.test["flat_ensemble_log_loss"]
    assert result.ensemble >= result.encoders


def test_every_interrupted_trial_goes_on_however_late_it_is(workspace, tmp_path):
    changes = {"encoders.screening_share": 0}
    with planned(workspace, tmp_path, lambda _: 0.3, 64, 60, **changes) as (context, plan, _):
        study = encoder_study(context, plan)
        begun = [suggest_encoder(ask(study, []), context.spec) for _ in range(64)]
        context.clock.used = plan.ends["encoders"] - 0.5 * plan.trial_seconds
        search_encoders(context, plan)
        again = [t for t in study.trials if t.state.name in ("COMPLETE", "PRUNED")]
    rates = [
        [p["recipe.learning_rate"] for p in own] for own in (begun, [t.params for t in again])
    ]
    assert sorted(rates[0]) == sorted(rates[1]) and completed(study)


@pytest.mark.parametrize(
    ("preset", "setting", "idle"),
    [
        ("iam", "iam.frozen_share", "iam.ramp_share"),
        ("ms2l", "ms2l.jigsaw_weight", "ms2l.motion_weight"),
    ],
)
def test_a_preset_finds_a_planted_effect_at_equal_steps(
    workspace, tmp_path, preset, setting, idle
):
    def miss(recipe):
        return (
            0.2
            + 3 * recipe.warmup.frozen_share
            + (recipe.ms2l.jigsaw_weight**0.3 if recipe.ms2l else 1)
        )

    changes = {"ms2l.mode": "[off, joint]"} if preset == "ms2l" else {}
    with planned(workspace, tmp_path, miss, 1, 800, preset, **changes) as (context, plan, rows):
        effects = {effect.setting: effect for effect in finished(context, plan, rows).effects}
    assert len({job.recipe.steps for job in context.workers.jobs if job.validate}) == 1
    assert {name.partition(".")[0] for name in effects} == {preset}
    assert effects[setting].interval[0] > 0
    assert abs(effects[idle].value) < effects[setting].interval[0] / 2


def test_without_the_ridge_model_starved_networks_stop_the_search(workspace, tmp_path):
    with (
        planned(workspace, tmp_path, lambda _: 0.3, 2, 1) as (context, plan, rows),
        pytest.raises(UserError, match=r"more than 3\d steps.* --budget \d+m"),
    ):
        finished(context, plan, rows)
