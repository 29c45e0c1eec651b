"""Training, validation and test clips, which depend only on the dataset and the protocol."""

import re
from dataclasses import dataclass

import numpy as np

from treesearch.data.dataset import Dataset
from treesearch.data.grouping import deal, hold_out, joined_groups
from treesearch.errors import UserError

_PUBLISHED = "published"
_NAMED_FOLDS = "folds"
_CV_FOLDS = 5


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """Sorted int64 indices into the dataset."""

    name: str
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, slots=True, eq=False)
class Protocol:
    name: str
    note: str
    """A caveat to print beside results, or ""."""
    folds: tuple[Fold, ...]


def protocol_names(dataset: Dataset) -> list[str]:
    """The protocols that the dataset offers, the standard one first."""
    labelled = dataset.labels >= 0
    named = [
        name
        for name in dataset.protocol_notes
        if name in dataset.splits
        and {"train", "test"} <= set(np.array(dataset.splits[name], object)[labelled])
    ]
    if len(_fold_names(named)) > 1:
        named.insert(0, _NAMED_FOLDS)
    return [*named, *([_PUBLISHED] if named else []), "holdout", "cv5"]


def split(dataset: Dataset, protocol: str | None = None) -> Protocol:
    """Divide the labelled clips by the named protocol, or by the dataset's standard one."""
    choices = protocol_names(dataset)
    spelled = {choice.lower(): choice for choice in choices}
    name = spelled.get(str(protocol or choices[0]).strip().lower())
    if name is None:
        raise UserError(
            f"The dataset {dataset.name} has no protocol {protocol!r}. "
            f"Choose from {', '.join(choices)}."
        )
    if not dataset.classes:
        raise UserError(f"The dataset {dataset.name} has no labels. Import it with labels.")
    splitter = _Splitter(dataset)
    if name == "holdout":
        folds = [splitter.holdout()]
    elif name == "cv5":
        folds = splitter.cross_validation()
    else:
        base = choices[0] if name == _PUBLISHED else name
        parts = _fold_names(choices) if base == _NAMED_FOLDS else [base]
        folds = [splitter.named(part, keep_copies=name == _PUBLISHED) for part in parts]
    return Protocol(name, " ".join(filter(None, dict.fromkeys(splitter.notes))), tuple(folds))


def unlabelled_for(dataset: Dataset, protocol: Protocol) -> tuple[np.ndarray, ...]:
    """For each fold, the unlabelled clips that share no subject, recording or copy with its
    validation or test clips, and that the source does not itself hold out."""
    free = dataset.labels < 0
    if not free.any():
        return (np.flatnonzero(free),) * len(protocol.folds)
    for sides in dataset.splits.values():
        free &= ~np.isin(sides, ("val", "test"))
    groups = joined_groups(dataset.copies, len(dataset), dataset.subjects, dataset.recordings)
    return tuple(
        np.flatnonzero(free & ~np.isin(groups, groups[np.union1d(fold.val, fold.test)]))
        for fold in protocol.folds
    )


def _fold_names(names: list[str]) -> list[str]:
    return [name for name in names if re.fullmatch(r"fold\d+", name)]


class _Splitter:
    def __init__(self, dataset: Dataset) -> None:
        self.notes: list[str] = []
        self._dataset = dataset
        self._labelled = np.flatnonzero(dataset.labels >= 0)
        copies, count = dataset.copies, len(dataset)
        self._copies = joined_groups(copies, count)
        self._groupings = {
            "subjects": joined_groups(copies, count, dataset.subjects, dataset.recordings),
            "recordings": joined_groups(copies, count, dataset.recordings),
            "copies": self._copies,
        }

    def named(self, name: str, keep_copies: bool) -> Fold:
        sides = np.array(self._dataset.splits[name], object)[self._labelled]
        train, val, test = (self._labelled[sides == side] for side in ("train", "val", "test"))
        self.notes.append(self._dataset.protocol_notes[name])
        copied = self._copies_of(test, np.concatenate([train, val]))
        if len(copied) and keep_copies:
            self.notes.append(
                f"As published, {len(copied)} training clips are copies of test clips, "
                "which inflates accuracy."
            )
        elif len(copied):
            self.notes.append(f"{len(copied)} training copies of test clips are left out.")
            train, val = np.setdiff1d(train, copied), np.setdiff1d(val, copied)
        strays = self._copies_of(train, val)
        train, val = np.union1d(train, strays), np.setdiff1d(val, strays)
        if not len(val):
            train, val = self._cut(train, "validation")
        return Fold(name, train, val, test)

    def holdout(self) -> Fold:
        rest, test = self._cut(self._labelled, "test")
        self._note_unknown_subjects()
        return Fold("holdout", *self._cut(rest, "validation"), test)

    def cross_validation(self) -> list[Fold]:
        groups = self._groupings["subjects"][self._labelled]
        if (count := len(np.unique(groups))) < _CV_FOLDS:
            raise UserError(
                f"cv5 needs {_CV_FOLDS} separate subjects or recordings, and the dataset "
                f"{self._dataset.name} has {count}. Use the protocol holdout."
            )
        self._note_unknown_subjects()
        fold_of = deal(self._dataset.labels[self._labelled], groups, _CV_FOLDS)
        return [
            Fold(
                f"fold{fold + 1}",
                *self._cut(self._labelled[fold_of != fold], "validation"),
                self._labelled[fold_of == fold],
            )
            for fold in range(_CV_FOLDS)
        ]

    def _cut(self, clips: np.ndarray, purpose: str) -> tuple[np.ndarray, np.ndarray]:
        """Set a fifth aside: whole subjects if that can be done, else recordings, else clips."""
        for unit, groups in self._groupings.items() if len(clips) else ():
            held = hold_out(self._dataset.labels[clips], groups[clips])
            if held.any():
                if unit != "subjects":
                    self.notes.append(
                        f"There are too few subjects or recordings to set any aside for "
                        f"{purpose}, so {purpose} clips show the same people as training clips."
                    )
                return clips[~held], clips[held]
        raise UserError(
            f"The dataset {self._dataset.name} has too few clips to set any aside for {purpose} "
            "and still train on every class. Add clips that are not copies of each other."
        )

    def _copies_of(self, originals: np.ndarray, among: np.ndarray) -> np.ndarray:
        return among[np.isin(self._copies[among], self._copies[originals])]

    def _note_unknown_subjects(self) -> None:
        if self._dataset.performers:
            self.notes.append("A subject is a pair of people, so one person may be on both sides.")
        elif not all(self._dataset.subjects[clip] for clip in self._labelled):
            self.notes.append("Not every clip has a subject, so one person may be on both sides.")
