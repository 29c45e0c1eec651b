import numpy as np
from sklearn.neighbors import NearestCentroid

from treesearch.data.dataset import open_dataset
from treesearch.examples.generated_actions import ACTIONS
from treesearch.search.preparation import Selection


def test_the_classes_differ_in_every_attribute():
    for attribute in ("mutual", "symmetric", "periodic", "lower body"):
        assert {action.attributes()[attribute] for action in ACTIONS.values()} >= {True, False}


def test_bodies_are_articulated(workspace):
    dataset = open_dataset("toy", workspace)
    clip, (parents, children) = dataset.keypoints("clip0001"), np.transpose(dataset.layout.bones)
    lengths = np.linalg.norm(clip[:, 0, parents] - clip[:, 0, children], axis=-1)
    assert lengths.std(axis=0).max() < 0.05 and np.ptp(clip, axis=0).max() > 0.3


def test_a_poor_model_scores_poorly(workspace):
    clips, [fold] = Selection.of(open_dataset("toy", workspace), None).prepared()
    flat = clips.keypoints.reshape(len(clips.labels), -1).astype(float)
    train, test = clips.subsets[fold.train_and_val], clips.subsets[fold.test]
    varying = flat[:, flat[train].std(axis=0) > 0]
    model = NearestCentroid().fit(varying[train], clips.labels[train])
    assert 1 / 12 < model.score(varying[test], clips.labels[test]) < 0.6
