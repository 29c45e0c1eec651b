"""The encoder stage against stand-in networks, whose quality has a planted optimum."""

import math
import statistics

import pytest
from optuna.trial import TrialState
from planted import planted
from stand_ins import fold_context, roomy_plan

from treesearch.errors import TrainingFailedError, UserError
from treesearch.search.stages.encoders import best_encoders, encoder_study, search_encoders

# With these fixed, and no known good trials, the search is over the planted settings alone.
FIXED = {
    "network.streams": "joint",
    "network.pooling": "mean",
    "network.face_forward": "false",
    "encoders.first_trials": "[]",
    "encoders.ridge": "false",
} | dict.fromkeys(
    [
        f"recipe.{key}"
        for key in (
            "learning_rate",
            "weight_decay",
            "rotation",
            "turn",
            "stretch",
            "shortest_crop",
        )
    ],
    "0.1",
)
NO_WARMUP = {
    "iam.frozen_share": 0,
    "iam.ramp_share": 0,
    "iam.ramp_shape": "linear",
    "iam.rate_factor": 1,
}


def run_stage(workspace, tmp_path, miss, **changes):
    journal = tmp_path / "journal"
    with fold_context(workspace, journal, "toy", workers=planted(miss), **FIXED | changes) as (
        context,
        _,
    ):
        plan = roomy_plan()
        search_encoders(context, plan)
        study = encoder_study(context, plan)
        return best_encoders(context, study, 1)[0].job.recipe, context.workers.jobs, study


def assert_homed_in(jobs, miss):
    misses = [miss(job.recipe) for job in jobs]
    assert statistics.median(misses[-20:]) < statistics.median(misses[:10]) / 2


def test_it_finds_planted_loss_weights(workspace, tmp_path):
    def miss(recipe):
        ms2l = recipe.ms2l
        ratios = (ms2l.motion_weight / 2, ms2l.jigsaw_weight / 0.06, ms2l.contrastive_weight / 0.4)
        return math.hypot(*map(math.log, ratios))

    fixed = {"ms2l.mode": "joint", "ms2l.temperature": 1, "ms2l.mask_ratio": 0.3} | NO_WARMUP
    best, jobs, _ = run_stage(workspace, tmp_path, miss, **fixed, **{"encoders.trials": 60})
    assert miss(best) < 0.5
    assert_homed_in(jobs, miss)


def test_it_finds_a_planted_warmup_and_stops_poor_trials_early(workspace, tmp_path):
    def miss(recipe):
        warmup = recipe.warmup
        shares = ((warmup.frozen_share - 0.22) / 0.1, (warmup.ramp_share - 0.05) / 0.1)
        return math.hypot(*shares, math.log(warmup.rate_factor / 0.3)) + (
            warmup.ramp_shape != "cosine"
        )

    changes = {"ms2l.mode": "off", "encoders.trials": 60}
    best, jobs, study = run_stage(workspace, tmp_path, miss, **changes)
    assert best.warmup.ramp_shape == "cosine" and miss(best) < 0.4
    assert_homed_in(jobs, miss)
    states = [trial.state for trial in study.trials]
    assert set(states) == {TrialState.COMPLETE, TrialState.PRUNED} and len(states) == 60


def test_no_trial_is_stopped_during_its_warmup(workspace, tmp_path):
    slow = {"ms2l.mode": "off", "iam.frozen_share": 0.8, "encoders.trials": 8}
    _, _, study = run_stage(workspace, tmp_path, lambda recipe: recipe.seed, **slow)
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * 8


def test_a_diverged_trial_costs_only_itself(workspace, tmp_path):
    def miss(recipe):
        if recipe.seed == 0:
            raise TrainingFailedError("The loss became nan.")
        return 1.0

    best, _, study = run_stage(workspace, tmp_path, miss, **{"ms2l.mode": "off"})
    assert study.trials[0].state == TrialState.FAIL and best.seed > 0


def test_if_every_trial_diverges_the_user_is_told(workspace, tmp_path):
    def miss(recipe):
        raise TrainingFailedError("The loss became nan.")

    with pytest.raises(UserError, match=r"became nan\. Lower the learning rate"):
        run_stage(workspace, tmp_path, miss, **{"ms2l.mode": "off"})
