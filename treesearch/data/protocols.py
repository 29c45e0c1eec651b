"""Training, validation and test clips, which depend only on the dataset and the protocol."""

import re
from dataclasses import dataclass

import numpy as np

from search_spaces.user_input import check_count
from treesearch.data.dataset import Dataset
from treesearch.data.grouping import deal, hold_out, joined_groups
from treesearch.data.text import natural_order, one_spelling
from treesearch.errors import UserError

_PUBLISHED = "published"
_NAMED_FOLDS = "folds"
_LEAVE_OUT = "leave-out:"
_SPELLINGS = {"leave-one-subject-out": "loso", "leave-out:subject": "loso"}
_MOST_FOLDS = 200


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
    """The protocols that the dataset offers, the standard one first.

    `split` also takes `cvK` for any number of folds, and `leave-out:COLUMN`.
    """
    named = _named_protocols(dataset)
    own = dataset.source_format in ("manifest", "arrays")
    published = named and (not own or _Splitter(dataset).leaves_out(_parts(named[0], named)))
    loso = len(set(dataset.subjects) - {""}) > 1
    return [*named, *[_PUBLISHED] * bool(published), "holdout", "cv5", *["loso"] * loso]


def split(dataset: Dataset, protocol: str | None = None) -> Protocol:
    """Divide the labelled clips by the named protocol, or by the dataset's standard one."""
    named = _named_protocols(dataset)
    name = str(protocol or [*named, "holdout"][0]).strip().lower()
    name = (_SPELLINGS | {choice.lower(): choice for choice in named}).get(name, name)
    if not dataset.classes:
        raise UserError(f"The dataset {dataset.name} has no labels. Import it with labels.")
    splitter = _Splitter(dataset)
    if name in named:
        folds = [splitter.named(part) for part in _parts(name, named)]
    elif name == _PUBLISHED and named:
        folds = [splitter.named(part, as_published=True) for part in _parts(named[0], named)]
    elif name == "holdout":
        folds = [splitter.holdout()]
    elif count := re.fullmatch(r"cv([2-9]|[1-9]\d{1,5})", name):
        folds = splitter.cross_validation(int(count[1]))
    elif name == "loso":
        folds = splitter.each_subject()
    elif name.startswith(_LEAVE_OUT):
        folds = splitter.each_value(name.removeprefix(_LEAVE_OUT).strip())
    else:
        raise UserError(
            f"The dataset {dataset.name} has no protocol {protocol!r}. Choose from "
            f"{', '.join(protocol_names(dataset))}, cvK for K folds, or {_LEAVE_OUT}COLUMN."
        )
    return Protocol(name, " ".join(filter(None, dict.fromkeys(splitter.notes))), tuple(folds))


def divides_people(dataset: Dataset) -> bool:
    """Whether the source's own splits lose clips or change sides for more than their copies."""
    splitter = _Splitter(dataset)
    return any(
        splitter.is_divided(name) for name in _named_protocols(dataset) if name != _NAMED_FOLDS
    )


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


def _named_protocols(dataset: Dataset) -> list[str]:
    labelled = dataset.labels >= 0
    named = [
        name
        for name in dataset.protocol_notes
        if name in dataset.splits
        and {"train", "test"} <= set(np.array(dataset.splits[name], object)[labelled])
    ]
    if len(folds := _parts(_NAMED_FOLDS, named)) > 1:
        named.insert(named.index(folds[0]), _NAMED_FOLDS)
    return named


def _parts(name: str, named: list[str]) -> list[str]:
    if name != _NAMED_FOLDS:
        return [name]
    return [part for part in named if re.fullmatch(r"fold\d+", part)]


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
        # Searches of a version 1 dataset must resume on the splits that they started with.
        self._inseparable = self._groupings["recordings" if dataset.version > 1 else "copies"]

    def named(self, name: str, as_published: bool = False) -> Fold:
        self.notes.append(self._dataset.protocol_notes[name])
        train, val, test = self._sides(name)
        return self._fold(name, train, val, test, as_published)

    def leaves_out(self, names: list[str]) -> bool:
        return any(len(self._leaking(*self._sides(name))) for name in names)

    def is_divided(self, name: str) -> bool:
        train, val, test = self._sides(name)
        copied = self._related(self._copies, test, np.union1d(train, val))
        strays = self._related(self._groupings["recordings"], train, val)
        return len(self._leaking(train, val, test)) > len(copied) or len(strays) > 0

    def holdout(self) -> Fold:
        rest, test = self._cut(self._labelled, "test")
        self._note_unknown_subjects()
        return Fold("holdout", *self._cut(rest, "validation"), test)

    def cross_validation(self, count: int) -> list[Fold]:
        groups = self._groupings["subjects"][self._labelled]
        if (found := len(np.unique(groups))) < count:
            raise UserError(
                f"cv{count} needs {count} separate subjects or recordings, and the dataset "
                f"{self._dataset.name} has {found}. Use fewer folds, or the protocol holdout."
            )
        check_count(count, _MOST_FOLDS, "folds", "Use fewer, as in cv10.")
        self._note_unknown_subjects()
        return self._numbered(deal(self._dataset.labels[self._labelled], groups, count))

    def each_subject(self) -> list[Fold]:
        """Subjects who share a recording or a copy are left out together."""
        self._known(self._dataset.subjects, "subject")
        groups = self._groupings["subjects"][self._labelled]
        self._note_unknown_subjects()
        self._check_folds(len(np.unique(groups)), "subjects who share no recording")
        return self._numbered(np.unique(groups, return_inverse=True)[1])

    def each_value(self, column: str) -> list[Fold]:
        if column not in self._dataset.columns:
            raise UserError(
                f"The dataset {self._dataset.name} has no column {column!r} to leave out. It has: "
                f"{', '.join(self._dataset.columns) or 'none'}."
            )
        cells = self._known(one_spelling(self._dataset.columns[column]), column)
        values = sorted(set(cells), key=natural_order)
        self._check_folds(len(values), f"values of {column}")
        clips = self._labelled
        # A fold's name goes to MLflow, and a value may be somebody's name.
        return [
            self._fold(f"fold{number}", clips[cells != value], clips[:0], clips[cells == value])
            for number, value in enumerate(values, start=1)
        ]

    def _numbered(self, fold_of: np.ndarray) -> list[Fold]:
        return [
            Fold(
                f"fold{fold + 1}",
                *self._cut(self._labelled[fold_of != fold], "validation"),
                self._labelled[fold_of == fold],
            )
            for fold in range(fold_of.max() + 1)
        ]

    def _known(self, cells: list[str], what: str) -> np.ndarray:
        if unknown := [clip for clip in self._labelled if not cells[clip]]:
            raise UserError(
                f"The clip {self._dataset.clips[unknown[0]]!r} has no {what}. Give every row of "
                "the manifest one and import it again, or use the protocol cv5."
            )
        return np.array(cells, object)[self._labelled]

    def _check_folds(self, count: int, what: str) -> None:
        if not 1 < count <= _MOST_FOLDS:
            raise UserError(
                f"Leaving one out needs 2 to {_MOST_FOLDS} {what}, and the dataset "
                f"{self._dataset.name} has {count}. Use the protocol holdout or cv5."
            )

    def _sides(self, name: str) -> list[np.ndarray]:
        sides = np.array(self._dataset.splits[name], object)[self._labelled]
        return [self._labelled[sides == side] for side in ("train", "val", "test")]

    def _fold(
        self,
        name: str,
        train: np.ndarray,
        val: np.ndarray,
        test: np.ndarray,
        as_published: bool = False,
    ) -> Fold:
        """A fold from sides that the source or the user chose, and that may leak."""
        leaking = self._leaking(train, val, test)
        copies_only = np.isin(self._copies[leaking], self._copies[test]).all()
        what = "copies of" if copies_only else "clips that share a recording or subject with"
        if len(leaking) and as_published:
            self.notes.append(
                f"As published, {len(leaking)} training {what} test clips are kept, which "
                "inflates accuracy."
            )
        elif len(leaking):
            self.notes.append(f"{len(leaking)} training {what} test clips are left out.")
            labels, given = self._dataset.labels, np.union1d(train, val)
            train, val = np.setdiff1d(train, leaking), np.setdiff1d(val, leaking)
            if not copies_only and set(labels[given]) - set(labels[np.union1d(train, val)]):
                raise UserError(
                    f"In {self._dataset.name}, {name} has {len(leaking)} training {what} test "
                    "clips, and some class has no others. Keep each file and subject on one "
                    "side, or set the protocol holdout. For a manifest's own split as it is, "
                    f"with inflated accuracy, set the protocol {_PUBLISHED}."
                )
        strays = self._related(self._inseparable, train, val)
        train, val = np.union1d(train, strays), np.setdiff1d(val, strays)
        shared = self._subjects_of(test) & self._subjects_of(np.union1d(train, val))
        if shared and self._dataset.version > 1 and not self._dataset.protocol_notes.get(name):
            self.notes.append(f"{len(shared)} subjects are in both training and test clips.")
        if not len(val):
            train, val = self._cut(train, "validation")
        return Fold(name, train, val, test)

    def _leaking(self, train: np.ndarray, val: np.ndarray, test: np.ndarray) -> np.ndarray:
        """The training and validation clips that would give test clips away."""
        others = np.union1d(train, val)
        leaking = self._related(self._inseparable, test, others)
        tested = self._subjects_of(test)
        shared = tested & self._subjects_of(others)
        # Where most test subjects train too, the split is meant to be by camera or by take.
        if self._dataset.version > 1 and 2 * len(shared) <= len(tested):
            return np.union1d(
                leaking, others[[self._dataset.subjects[c] in shared for c in others]]
            )
        return leaking

    def _subjects_of(self, clips: np.ndarray) -> set[str]:
        return {self._dataset.subjects[clip] for clip in clips.tolist()} - {""}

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

    @staticmethod
    def _related(groups: np.ndarray, originals: np.ndarray, among: np.ndarray) -> np.ndarray:
        return among[np.isin(groups[among], groups[originals])]

    def _note_unknown_subjects(self) -> None:
        if self._dataset.performers:
            self.notes.append("A subject is a pair of people, so one person may be on both sides.")
        elif not all(self._dataset.subjects[clip] for clip in self._labelled):
            self.notes.append("Not every clip has a subject, so one person may be on both sides.")
