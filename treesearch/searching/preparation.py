"""From a dataset and a protocol to the arrays that the workers share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from trainables.job import Clips, digest
from treesearch.data.dataset import Dataset
from treesearch.data.limits import check_count
from treesearch.data.protocols import Protocol, protocol_names, split
from treesearch.errors import UserError
from treesearch.model.preprocessing import STORED_FRAMES, prepare, skeleton_of

MOST_CLASSES = 700


@dataclass(frozen=True, slots=True, kw_only=True)
class Subsets:
    """A fold's names in `Clips.subsets`."""

    train: str
    val: str
    test: str
    train_and_val: str
    everything: str


@dataclass(frozen=True, slots=True)
class Selection:
    """The clips and classes that a protocol uses, numbered from 0."""

    dataset: Dataset
    protocol: Protocol
    rows: np.ndarray
    """Each clip's place in the dataset."""
    classes: tuple[str, ...]
    labels: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, wanted: str | list[str] | None) -> "Selection":
        """Of a list of protocols, the first that the dataset offers is taken."""
        if isinstance(wanted, list):
            offered = protocol_names(dataset)
            wanted = next((name for name in wanted if name in offered), wanted[0])
        protocol = split(dataset, wanted)
        parts = [part for fold in protocol.folds for part in (fold.train, fold.val, fold.test)]
        rows = np.unique(np.concatenate(parts))
        used, labels = np.unique(dataset.labels[rows], return_inverse=True)
        if any(len(np.unique(dataset.labels[fold.train])) < 2 for fold in protocol.folds):
            raise UserError(
                f"The training clips of {dataset.name} have only one class. Import two or more."
            )
        check_count(len(used), MOST_CLASSES, "classes", "Search a part of them.")
        return cls(dataset, protocol, rows, tuple(dataset.classes[c] for c in used), labels)

    @property
    def split_digest(self) -> str:
        folds = self.protocol.folds
        return digest([[part.tolist() for part in (f.train, f.val, f.test)] for f in folds])

    def prepared(self) -> tuple[Clips, Sequence[Subsets]]:
        """The clips, and the subsets of each fold."""
        dataset, indices = self.dataset, {}
        data = digest(dataset.fingerprint, self.classes, STORED_FRAMES)

        def named(rows: np.ndarray) -> str:
            name = digest(data, rows.tolist())
            indices[name] = np.searchsorted(self.rows, rows)
            return name

        folds = [
            Subsets(
                train=named(fold.train),
                val=named(fold.val),
                test=named(fold.test),
                train_and_val=named(np.union1d(fold.train, fold.val)),
                everything=named(self.rows),
            )
            for fold in self.protocol.folds
        ]
        used = compress(dataset.iter_keypoints(), np.isin(np.arange(len(dataset)), self.rows))
        clips = Clips(
            skeleton=skeleton_of(dataset.layout, dataset.people),
            keypoints=prepare(used, len(self.rows), dataset.layout, dataset.people, STORED_FRAMES),
            labels=self.labels,
            subsets=indices,
        )
        return clips, folds
