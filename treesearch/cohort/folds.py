"""Which participants are held out for external validation, and the folds of the others."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from treesearch.cohort.columns import is_known
from treesearch.cohort.endpoints import Endpoint
from treesearch.data.dataset import Dataset
from treesearch.data.grouping import deal
from treesearch.data.protocols import protocol_names
from treesearch.errors import UserError
from treesearch.search.taxonomy import find_name
from treesearch.workspace.cohort_result import FEWEST_SHOWN

EXTERNAL = -1
"""The fold of those whom no model trains on, and on whom the last model is tested."""
LEAVE_OUT = "leave-out:"
_OWN_FOLDS = "folds"
# A model is trained without each pair of folds, so their number grows as the square.
_FEWEST_FOLDS, _MOST_FOLDS = 3, 20

Left = tuple[int, ...]
"""The folds that a model leaves out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Partition:
    protocol: str
    names: tuple[str, ...]
    fold_of: np.ndarray
    """For each participant."""

    @property
    def pairs(self) -> list[Left]:
        return list(combinations(range(len(self.names)), 2))

    @property
    def external(self) -> np.ndarray:
        return self.fold_of == EXTERNAL

    def training(self, left: Left) -> np.ndarray:
        return ~np.isin(self.fold_of, (*left, EXTERNAL))

    def scored(self, left: Left) -> np.ndarray:
        """By the model that leaves these folds out. The one that leaves none scores everyone."""
        return np.isin(self.fold_of, left) | (not left)


@dataclass(frozen=True, slots=True)
class FoldRule:
    """A protocol, as a study reads it."""

    name: str
    test_clips: np.ndarray
    """Which of the dataset's clips are kept for external validation."""
    count: int = 5
    given: list[str] | None = None
    """Each clip's fold, where a column sets it."""

    @classmethod
    def of(cls, dataset: Dataset, wanted: str | list[str] | None) -> FoldRule:
        """Test rows are held out, unless the protocol is cvK, which asks for everyone."""
        offered = [n for n in protocol_names(dataset) if n in dataset.splits or n == _OWN_FOLDS]
        own_folds = [n for n in offered if re.fullmatch(r"fold\d+", n)]
        offered = [name for name in offered if name not in own_folds]
        asked = [wanted] if isinstance(wanted, str) else wanted or []
        asked = [name.strip().lower() for name in asked]
        name = next((n for n in asked if n in offered), [*asked, *offered, "cv5"][0])
        if count := re.fullmatch(r"cv(\d{1,2})", name):
            _check_count(int(count[1]), name)
            return cls(name, np.zeros(len(dataset), bool), int(count[1]))

        def tested(split: str) -> np.ndarray:
            return np.array(dataset.splits[split]) == "test"

        splits = [n for n in (name, *offered) if n in offered and n != _OWN_FOLDS]
        test_clips = tested(splits[0]) if splits else np.zeros(len(dataset), bool)
        if name.startswith(LEAVE_OUT):
            names, column = list(dataset.columns), name.removeprefix(LEAVE_OUT).strip()
            cells = dataset.columns[names[find_name(column, names, "protocol", "column")]]
            return cls(name, test_clips, given=cells)
        if name not in offered:
            choices = ", ".join([*offered, "cvK for K folds"])
            raise UserError(
                f"protocol: a study takes {choices} or {LEAVE_OUT}COLUMN, not {name!r}."
            )
        if name == _OWN_FOLDS:
            given = np.select(list(map(tested, own_folds)), own_folds, "")
            return cls(name, test_clips, given=given.tolist())
        return cls(name, test_clips)


def dealt_folds(
    rule: FoldRule, endpoint: Endpoint, groups: np.ndarray, external: np.ndarray, repeat: int
) -> Partition:
    """Folds with the classes in proportion, in which groups stay whole."""
    labels, inside, count = endpoint.labels, ~external, rule.count
    if repeat:
        groups = np.random.default_rng(repeat).permutation(groups.max() + 1)[groups]
    fold_of = np.full(len(labels), EXTERNAL)
    fold_of[inside] = deal(labels[inside], groups[inside], count)
    for label, name in enumerate(endpoint.classes):
        if len(set(fold_of[own := inside & (labels == label)])) < count:
            held = " outside the test rows" if external.any() else ""
            raise UserError(
                f"{count} folds need {count} participants of each label who share no recording, "
                f"and {name!r} has {len(set(groups[own]))}{held}. Add some, or choose other "
                "`classes` or another `study.outcome`."
            )
    names = tuple(f"fold{number + 1}" for number in range(count))
    return Partition(protocol=rule.name, names=names, fold_of=fold_of)


def given_folds(
    protocol: str,
    cells: Iterable[tuple[int, str]],
    endpoint: Endpoint,
    groups: np.ndarray,
    external: np.ndarray,
) -> Partition:
    """Folds that a column sets, such as sites. `cells` are each clip's group and its cell."""
    folds: dict[int, str] = {}
    for group, cell in cells:
        if is_known(cell) and folds.setdefault(group, cell) != cell:
            raise UserError(
                f"protocol {protocol}: one participant or recording is in both {folds[group]!r} "
                f"and {cell!r}. Give each one value."
            )
    name_of = np.array([folds.get(group, "") for group in groups.tolist()])[~external]
    names, numbers, counts = np.unique(name_of, return_inverse=True, return_counts=True)
    if "" in names:
        raise UserError(
            f"protocol {protocol}: {counts[0]} participants have no value. Fill it in."
        )
    _check_count(len(names), protocol)
    if counts.min() < FEWEST_SHOWN:
        raise UserError(
            f"protocol {protocol}: {str(names[counts.argmin()])!r} has fewer than {FEWEST_SHOWN} "
            "participants. Give them the value of another fold, or use --set protocol=cv5."
        )
    fold_of = np.full(len(groups), EXTERNAL)
    fold_of[~external] = numbers
    for label, name in enumerate(endpoint.classes):
        if len(set(fold_of[~external & (endpoint.labels == label)])) < _FEWEST_FOLDS:
            raise UserError(
                f"protocol {protocol}: every label must occur in {_FEWEST_FOLDS} folds or more, "
                f"and {name!r} is in fewer. Use --set protocol=cv5."
            )
    return Partition(protocol=protocol, names=tuple(names.tolist()), fold_of=fold_of)


def _check_count(folds: int, protocol: str) -> None:
    if not _FEWEST_FOLDS <= folds <= _MOST_FOLDS:
        raise UserError(
            f"protocol {protocol}: a study takes {_FEWEST_FOLDS} to {_MOST_FOLDS} folds, not "
            f"{folds}. Use cv5. To test on one site, mark its rows `test` in a split column."
        )
