"""From a dataset and a protocol to the arrays that the workers share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from search_spaces.user_input import check_count
from trainables.job import Clips, digest
from treesearch.data.dataset import Dataset
from treesearch.data.grouping import joined_groups
from treesearch.data.protocols import Fold, Protocol, protocol_names, split, unlabelled_for
from treesearch.errors import UserError
from treesearch.model.preprocessing import STORED_FRAMES, prepare, skeleton_of
from treesearch.search.taxonomy import find_name

MOST_CLASSES = 700


@dataclass(frozen=True, slots=True, kw_only=True)
class Subsets:
    """A fold's names in `Clips.subsets`."""

    train: str
    val: str
    test: str
    train_and_val: str
    everything: str
    pretraining: str
    """The training clips, and unlabelled ones of no person who is validated or tested."""


@dataclass(frozen=True)
class Selection:
    """The clips and classes that a protocol uses, numbered from 0."""

    dataset: Dataset
    protocol: Protocol
    rows: np.ndarray
    """Each clip's place in the dataset."""
    classes: tuple[str, ...]
    labels: np.ndarray
    """-1 for a clip without one."""
    unlabelled: tuple[np.ndarray, ...]
    """For each fold, the rows without a label that it may learn from."""
    unlabelled_in_refit: tuple[np.ndarray, ...]
    """Likewise once it has chosen, when the people of the validation clips may be learned too."""

    @classmethod
    def of(
        cls, dataset: Dataset, wanted: str | list[str] | None, classes: list[str] | None = None
    ) -> Selection:
        """Of a list of protocols, the first that the dataset offers is taken."""
        if isinstance(wanted, list):
            offered = protocol_names(dataset)
            wanted = next((name for name in wanted if name in offered), wanted[0])
        protocol = split(dataset, wanted)
        unlabelled = unlabelled_for(dataset, protocol)
        refits = tuple(replace(fold, val=fold.val[:0]) for fold in protocol.folds)
        in_refit = unlabelled_for(dataset, replace(protocol, folds=refits))
        if classes:
            kept = [find_name(name, dataset.classes, "classes") for name in classes]
            folds = (_only(fold, np.isin(dataset.labels, kept)) for fold in protocol.folds)
            protocol = replace(protocol, folds=tuple(folds))
        parts = [part for fold in protocol.folds for part in (fold.train, fold.val, fold.test)]
        rows = np.unique(np.concatenate([*parts, *in_refit]))
        own = dataset.labels[rows]
        used = np.unique(own[own >= 0])
        labels = np.where(own >= 0, np.searchsorted(used, own), -1)
        if any(len(np.unique(dataset.labels[fold.train])) < 2 for fold in protocol.folds):
            raise UserError(
                f"The training clips of {dataset.name} have only one class. Import two or more."
            )
        check_count(len(used), MOST_CLASSES, "classes", "Search a part of them.")
        names = tuple(dataset.classes[label] for label in used)
        return cls(dataset, protocol, rows, names, labels, unlabelled, in_refit)

    @cached_property
    def groups(self) -> np.ndarray:
        """For each clip. Those of one subject, recording or copy share a number."""
        data = self.dataset
        return joined_groups(data.copies, len(data), data.subjects, data.recordings)[self.rows]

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
                everything=named(self.rows[self.labels >= 0]),
                pretraining=named(np.union1d(fold.train, unlabelled)),
            )
            for fold, unlabelled in zip(self.protocol.folds, self.unlabelled, strict=True)
        ]
        used = compress(dataset.iter_keypoints(), np.isin(np.arange(len(dataset)), self.rows))
        clips = Clips(
            skeleton=skeleton_of(dataset.layout, dataset.people),
            keypoints=prepare(used, len(self.rows), dataset.layout, dataset.people, STORED_FRAMES),
            labels=self.labels,
            subsets=indices,
        )
        return clips, folds


def _only(fold: Fold, wanted: np.ndarray) -> Fold:
    parts = [part[wanted[part]] for part in (fold.train, fold.val, fold.test)]
    if not all(map(len, parts)):
        raise UserError(f"classes: {fold.name} has too few clips of them to validate and test.")
    return Fold(fold.name, *parts)
