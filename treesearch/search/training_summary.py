"""Puts the range of a model's training clips into its folder."""

from pathlib import Path

import numpy as np

from treesearch.data.dataset import Dataset
from treesearch.model.training_range import TrainingRange

_ENOUGH_CLIPS, _ENOUGH_OF_A_CLASS = 3000, 30


def save_range(dataset: Dataset, rows: np.ndarray, model: Path, windowed: bool = False) -> None:
    """`rows` are the labelled clips that the model in the folder `model` trained on."""
    labels = dataset.labels[rows]
    classes = [rows[labels == label] for label in np.unique(labels)]
    share = max(_ENOUGH_CLIPS // len(classes), _ENOUGH_OF_A_CLASS)
    some = np.sort(np.concatenate([own[:: -(-len(own) // share)] for own in classes]))
    clips = (dataset.keypoints(dataset.clips[row]) for row in some)
    names = [dataset.classes[label] for label in dataset.labels[some]]
    TrainingRange.of(clips, names, dataset.layout, windowed).save(model)
