from random import Random

import numpy as np
import optuna
from optuna.trial import TrialState

from search_spaces.attributes import Attributes
from search_spaces.builders import random_tree
from search_spaces.structure import StructureSpace
from search_spaces.studies import first_number, open_storage, open_study
from search_spaces.tree import fan, from_nested

CLASSES = tuple(range(12))
PLANTED = random_tree(CLASSES, Random(7))


def meeting_sizes(tree):
    """For each pair of classes, how many classes lie under the node that parts them."""
    sizes = np.zeros((12, 12))
    for left, right in tree.splits():
        sizes[np.ix_(left, right)] = len(left) + len(right)
    return sizes + sizes.T


def distance_from_planted(tree, goal=meeting_sizes(PLANTED)):  # noqa: B008
    return float(np.square(meeting_sizes(tree) - goal).sum())


def run_search(tmp_path, top, trials):
    # The distances say nothing, so only the search can lead to the planted tree.
    space = StructureSpace(
        top=top,
        attributes=Attributes(),
        distances=np.ones((12, 12)),
        cost=distance_from_planted,
        edits_per_trial=200,
        seed=0,
    )
    storage = open_storage(tmp_path / "journal")
    study = open_study(storage, "search", "trees", seed=0, first_trials=[], startup_trials=4)
    study.optimize(lambda trial: space.score(space.run(trial)), n_trials=trials)
    return space


def test_optuna_finds_a_planted_tree_that_as_many_random_trees_miss(tmp_path):
    space = run_search(tmp_path, fan(CLASSES), trials=40)
    assert min(space.costs, key=space.costs.get) == PLANTED
    random = Random(0)
    assert min(distance_from_planted(random_tree(CLASSES, random)) for _ in space.costs) > 100


def test_a_fixed_top_is_kept(tmp_path):
    top = from_nested([[0, 1, 2, 3, 4], [[5, 6], [7, 8, 9, 10, 11]]])
    trees = run_search(tmp_path, top, trials=6).costs
    assert len(trees) > 50
    assert all({top.split, top.children[1].split} <= set(tree.splits()) for tree in trees)


def test_a_reopened_study_repeats_an_interrupted_trial_and_then_moves_on(tmp_path):
    def reopen():
        storage = open_storage(tmp_path / "journal")
        return open_study(storage, "search", "s", seed=0, first_trials=[], startup_trials=5)

    def draw(study):
        trial = study.ask({"x": optuna.distributions.FloatDistribution(0, 1)})
        return first_number(trial), trial.params["x"]

    interrupted = draw(reopen())
    study = reopen()
    assert [trial.state for trial in study.trials] == [TrialState.FAIL, TrialState.WAITING]
    assert draw(study) == interrupted
    assert draw(study)[1] != interrupted[1]
