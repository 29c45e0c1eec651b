"""The tutorial, run as it is written but for a smaller search, and then its estimator."""

import pickle
import re
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from commands import QUICK
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import treesearch
from treesearch.api.estimator import class_names
from treesearch.errors import UserError

TUTORIAL = Path(__file__).parents[3] / "docs" / "tutorial.md"
SMALL = QUICK | {"encoders.trials": "1", "recipe.max_epochs": "4", "nodes.trials": "0"}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    program = "".join(re.findall(r"```python\n(.*?)```", TUTORIAL.read_text(), re.DOTALL))
    assert program.count('budget="2m"') == 1
    names = {"small": {key: yaml.safe_load(value) for key, value in SMALL.items()}}
    with chdir(folder := tmp_path_factory.mktemp("tutorial")), pytest.MonkeyPatch.context() as run:
        run.setenv("TREESEARCH_WORKSPACE", str(folder / "workspace"))
        exec(program.replace('budget="2m"', "overrides=small"), names)
    return SimpleNamespace(**names, workspace=folder / "workspace")


def test_the_tutorial_ends_with_a_promoted_model_that_has_learned(ran):
    assert ran.scores["accuracy"] == ran.model.score(ran.X_new, ran.new.label) > 0.5
    assert ran.scores["trained_on"] == 0
    assert (ran.model.classes_[ran.probabilities.argmax(axis=1)] == ran.labels).all()
    np.testing.assert_allclose(ran.probabilities.sum(axis=1), 1)
    assert ran.embeddings.shape[0] == 24 and np.isfinite(ran.embeddings).all()


def test_fit_uses_all_of_x(ran):
    source = (ran.uri, "arrays", ran.X)
    scores = treesearch.evaluate(*source, labels=ran.known.label, workspace=ran.workspace)
    assert scores["trained_on"] == len(ran.X)


def test_a_pickle_predicts_without_the_workspace_and_a_clone_is_unfitted(ran):
    copy = pickle.loads(pickle.dumps(ran.model)).set_params(workspace="nowhere")
    np.testing.assert_array_equal(copy.predict_proba(ran.X_new), ran.probabilities)
    assert is_classifier(copy) and clone(ran.model).get_params() == ran.model.get_params()
    with pytest.raises(NotFittedError):
        clone(ran.model).predict(ran.X_new)


def test_a_clip_that_cannot_be_judged_gets_no_confidence(ran):
    clip = ran.X_new[0]
    with pytest.warns(UserWarning, match="Clip 1: It is too short"):
        chances = ran.model.predict_proba([clip, clip[:1], 0 * clip])
    np.testing.assert_allclose(chances[1:], 1 / 12, atol=1e-3)
    with pytest.raises(UserError, match="too short"):
        ran.model.predict([clip[:1]])


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ([1.0, 2.0], ["1", "2"]),
        ([False, True], ["False", "True"]),
        (["", "a"], ["#0", "a #1"]),
        (["Walk", "walk"], ["Walk #0", "Walk #1"]),
    ],
)
def test_labels_of_any_type_stay_apart(classes, names):
    assert class_names(np.array(classes)) == names
