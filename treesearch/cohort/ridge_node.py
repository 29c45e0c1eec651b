"""The node that regresses the outcome on the ridge voter's descriptors of the participant."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from sklearn import linear_model
from torch import Tensor

from trainables.descriptors import Descriptors, resampled
from trainables.ridge import Ridge
from treesearch.cohort.cross_fitting import CrossFittedNode
from treesearch.cohort.endpoints import Endpoint
from treesearch.cohort.folds import Left
from treesearch.cohort.participants import Cohort
from treesearch.cohort.windowing import Windows, spread
from treesearch.model.cohort_model import CohortNode
from treesearch.model.preprocessing import skeleton_of

RIDGE = "outcome from ridge"

# Beside features whose mean squared length is 1.
_PENALTY = 0.03
_FITTING_WINDOWS = 128
# Descriptors take about 70 kB a window. Of more windows they are worked out twice, not kept.
_BATCH_WINDOWS, _MOST_KEPT_WINDOWS = 256, 4096


def ridge_nodes(
    cohort: Cohort, windows: Windows, endpoints: Sequence[Endpoint]
) -> list[CrossFittedNode]:
    """One for each endpoint. A participant is one row: the mean over their windows.

    The descriptors' scales and axes are fitted too, on one of a model's training folds. No pair
    leaves out all of the first three folds, so three fits serve every model.
    """
    partition, skeleton = cohort.partition, skeleton_of(cohort.dataset.layout, 1)
    people, clips = cohort.participant_of[windows.clip_of], torch.from_numpy(windows.participant)
    scores: list[dict[Left, np.ndarray]] = [{} for _ in endpoints]
    ridges: dict[Left, Ridge] = {}
    for fold in range(3):
        rows = np.flatnonzero(partition.fold_of[people] == fold)
        sample = clips[rows[spread(len(rows), _FITTING_WINDOWS)]]
        descriptors = Descriptors.fitted(skeleton, sample, face_forward=True)
        table = _DescriptorTable(descriptors, clips)
        means = table.means(people)
        for_fold = [p for p in (*partition.pairs, ()) if min({0, 1, 2} - set(p)) == fold]
        fits = {
            (number, left): _fitted(descriptors, means, endpoint, partition.training(left))
            for number, endpoint in enumerate(endpoints)
            for left in for_fold
        }
        for (number, left), own in zip(fits, table.scores(list(fits.values())), strict=True):
            scores[number][left] = own
        ridges |= {left: fits[0, left] for left in for_fold}
    saved = CohortNode(name=RIDGE, ridge=ridges[()].weights())
    return [
        CrossFittedNode(kind="outcome", voters=[own], saved=saved, ridges=ridges) for own in scores
    ]


class _DescriptorTable:
    def __init__(self, descriptors: Descriptors, clips: Tensor) -> None:
        def batch(start: int) -> Tensor:
            return descriptors(resampled(clips[start : start + _BATCH_WINDOWS]))

        self._batch = cache(batch) if len(clips) <= _MOST_KEPT_WINDOWS else batch
        self._starts = range(0, len(clips), _BATCH_WINDOWS)
        self._features = len(descriptors.arrays["center"])

    def means(self, people: np.ndarray) -> np.ndarray:
        sums = torch.zeros(people.max() + 1, self._features)
        for start in self._starts:
            own = torch.from_numpy(people[start : start + _BATCH_WINDOWS])
            sums.index_add_(0, own, self._batch(start))
        return sums.numpy() / np.bincount(people)[:, None]

    def scores(self, ridges: Sequence[Ridge]) -> list[np.ndarray]:
        weight = torch.cat([ridge.weight for ridge in ridges], dim=1)
        bias = torch.cat([ridge.bias for ridge in ridges])
        scores = torch.cat([self._batch(start) @ weight + bias for start in self._starts])
        return np.split(scores.numpy(), len(ridges), axis=1)


def _fitted(
    descriptors: Descriptors, means: np.ndarray, endpoint: Endpoint, train: np.ndarray
) -> Ridge:
    targets, weights = endpoint.where(train).least_squares()
    penalty = _PENALTY * max(means[train].var(axis=0).sum(), 1e-9)
    model = linear_model.Ridge(penalty).fit(means[train], targets, weights)
    weight = torch.tensor(np.atleast_2d(model.coef_).T, dtype=torch.float32)
    return Ridge(descriptors, weight, torch.tensor(model.intercept_, dtype=torch.float32))
