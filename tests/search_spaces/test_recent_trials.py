import optuna
from optuna.trial import TrialState

from search_spaces.recent_trials import recent_view
from search_spaces.studies import completed, open_storage, open_study


def study_in(storage):
    pruner = optuna.pruners.MedianPruner(n_startup_trials=2)
    return open_study(
        storage, "me", "it", seed=0, first_trials=[{"x": 0.9}], startup_trials=4, pruner=pruner
    )


def run(study, count):
    """Two trials at a time, so that the sampler also sees one that is running."""
    for _ in range(count // 2):
        for trial, x in [(t, t.suggest_float("x", 0, 1)) for t in (study.ask(), study.ask())]:
            trial.report(loss := abs(x - 0.3), 1)
            if trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
            else:
                study.tell(trial, loss)


def test_a_small_study_goes_exactly_as_without_the_view(tmp_path):
    plain, viewed = (
        study_in(open_storage(tmp_path / "a")),
        study_in(b := open_storage(tmp_path / "b")),
    )
    run(plain, 30)
    run(recent_view(viewed, b), 30)
    one, other = ([(t.params, t.state) for t in study.trials] for study in (plain, viewed))
    assert one == other and {state for _, state in one} == {TrialState.COMPLETE, TrialState.PRUNED}


def test_a_large_study_shows_its_best_latest_and_unfinished_trials_and_keeps_all():
    study = study_in(storage := optuna.storages.InMemoryStorage())
    running = study.ask()
    for loss in range(100):
        study.tell(study.ask(), loss)
    view = recent_view(study, storage, latest=5)
    for loss in range(100, 103):
        view.tell(view.ask(), loss)
    assert [trial.value for trial in completed(view)] == [*range(25), *range(98, 103)]
    assert view.trials[0].number == running.number and len(study.trials) == 104
