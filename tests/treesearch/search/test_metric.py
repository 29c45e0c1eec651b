"""`metric:` decides which networks win."""

from dataclasses import replace

import numpy as np
import pytest
from planted import planted
from sklearn import metrics
from stand_ins import fold_context, roomy_plan

from search_spaces.loader import load_spec
from trainables.scoring import Scores
from treesearch.errors import UserError
from treesearch.evaluation.metrics import metric_losses
from treesearch.model.fusion import log_softmax
from treesearch.search.fold import search_fold
from treesearch.search.voters import Validation, Voter
from treesearch.search.weighting import fit_weights

SCORERS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "macro_f1": lambda *labels: metrics.f1_score(*labels, average="macro"),
}


@pytest.mark.filterwarnings("ignore:y_pred contains")
@pytest.mark.parametrize("metric", SCORERS)
def test_the_clips_losses_add_up_to_scikit_learns_figure(metric):
    random = np.random.default_rng(0)
    labels = random.choice([0, 1, 3], 200, p=[0.8, 0.15, 0.05])
    predicted = log_softmax(np.eye(6)[labels] + random.normal(size=(200, 6)) - 9 * np.eye(6)[5])
    expected = SCORERS[metric](labels, predicted.argmax(axis=1))
    assert 1 - metric_losses(metric, predicted, labels).mean() == pytest.approx(expected, abs=1e-5)


class TwoKinds(planted(lambda _: 0.3)):
    """The first network is sure and misses two clips. The second is always just right."""

    def train(self, job, deadline, on_report=None):
        trained = super().train(job, deadline, on_report)
        labels = self.clips.labels[self.clips.subsets[job.score]]
        right = np.eye(len(job.groups))[labels]
        logits = 5 * np.r_[np.roll(right[:2], 1, axis=1), right[2:]]
        if len(self.jobs) > 1:
            logits = 0.01 * right
        self.store[job.key] = replace(trained, scores=Scores(logits, logits))
        return self.store[job.key]


@pytest.mark.parametrize(("metric", "winner"), [("log_loss", 0), ("macro_f1", 1)])
def test_optuna_and_the_tree_take_the_metrics_winner(workspace, tmp_path, metric, winner):
    changes = {"metric": metric, "encoders.trials": 2, "encoders.ridge": False, "nodes.trials": 0}
    with fold_context(workspace, tmp_path / "j", "toy", "auto", TwoKinds, **changes) as (own, _):
        selected = search_fold(own, roomy_plan(voters=1), "")
    assert selected.encoders.best_trial.number == winner
    assert [voter.key for voter in selected.team.voters] == [own.workers.jobs[winner].key]


def test_a_mean_over_classes_favours_the_voter_that_knows_the_rare_one():
    random, labels = np.random.default_rng(0), (np.arange(1000) < 50).astype(int)
    skills = {"common": np.where(labels, -1, 2), "rare": np.where(labels, 3, 0.5)}
    logits = {
        name: skill[:, None] * np.eye(2)[labels] + random.normal(size=(1000, 2))
        for name, skill in skills.items()
    }
    voters = [Voter(key=name, logits=z, seconds=1, operations=1) for name, z in logits.items()]
    plain = Validation(np.arange(1000), labels, np.arange(1000), "accuracy")
    balanced = replace(plain, metric="balanced_accuracy")
    assert [val.ranked(voters)[0].key for val in (plain, balanced)] == ["common", "rare"]
    before, after = (fit_weights(voters, val) for val in (plain, balanced))
    assert after[1] / after.sum() > before[1] / before.sum()


def test_a_wrong_metric_is_told_the_right_ones():
    with pytest.raises(UserError, match=r"metric: .*'macro_f1', not 'auc'"):
        load_spec("auto", ["metric=auc"])
    with pytest.raises(UserError, match="a study goes by log_loss"):
        load_spec("ados", ["metric=accuracy"])
