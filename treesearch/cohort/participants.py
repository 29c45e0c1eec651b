"""The participants of a study, with their labels, folds, scenes and manifest columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from search_spaces.spec import Spec
from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.dataset import Dataset
from treesearch.data.dominance import has_roles
from treesearch.data.grouping import deal, joined_groups
from treesearch.data.readers.times import frame_rate
from treesearch.errors import UserError
from treesearch.search.taxonomy import ANSWERS, NO_ANSWER, find_name

FOLDS = 5
SCENE = "scene"
RESERVED = (SCENE, MAIN_PERSON, "fps", "start", "end", "start_frame", "end_frame")
_USUAL_FPS = 30.0
_MOST_SCENES = 100
_PAPERS_NODES = ("object interaction", "symmetry", "sameness")
_NEGATIVE = re.compile(r"^(non?|not)\b|^(n|td|nt|tdc|hc|0|false|neg.*)$|typical|control|healthy")
_POSITIVE = re.compile(r"asd|autis|atypical|^(y|yes|1|true|pos.*|case|patient)$")


@dataclass(frozen=True, kw_only=True)
class Cohort:
    dataset: Dataset
    classes: tuple[str, ...]
    """The negative label, then the positive one."""
    rows: np.ndarray
    """The clips' places in the dataset."""
    participant_of: np.ndarray
    """For each clip."""
    labels: np.ndarray
    groups: np.ndarray
    """For each participant. Those who share a recording are in one group."""
    folds: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, spec: Spec) -> "Cohort":
        order = _two_classes(dataset, spec)
        used = np.isin(dataset.labels, order)
        if spec.study.scenes:
            scenes = _one_case(dataset.columns.get(SCENE, [""] * len(dataset)))
            known = sorted(set(scenes) - {""})
            wanted = [find_name(s, known, "study.scenes", "scene") for s in spec.study.scenes]
            used &= np.isin(scenes, [known[number] for number in wanted])
        rows = np.flatnonzero(used)
        subjects = [dataset.subjects[row] for row in rows]
        if "" in subjects:
            raise UserError(
                f"The clip {dataset.clips[rows[subjects.index('')]]!r} has no subject. A study "
                "counts participants: give every row of the manifest a subject."
            )
        numbers = {name: number for number, name in enumerate(dict.fromkeys(subjects))}
        participant_of = np.array([numbers[name] for name in subjects])
        firsts = rows[np.unique(participant_of, return_index=True)[1]]
        if len(odd := rows[dataset.labels[rows] != dataset.labels[firsts][participant_of]]):
            raise UserError(
                f"The subject {dataset.subjects[odd[0]]!r} has both labels. A study needs one "
                "for each participant: if two people share this id, give them different ones."
            )
        labels = (dataset.labels[firsts] == order[1]).astype(int)
        joined = joined_groups(dataset.copies, len(dataset), dataset.subjects, dataset.recordings)
        groups = np.unique(joined[firsts], return_inverse=True)[1]
        classes = tuple(dataset.classes[label] for label in order)
        folds = deal(labels, groups, FOLDS)
        for label, name in enumerate(classes):
            if len(set(folds[labels == label])) < FOLDS:
                raise UserError(
                    f"{FOLDS} folds need {FOLDS} participants of each label who share no "
                    f"recording, and {name!r} has {len(set(groups[labels == label]))}."
                )
        cohort = cls(
            dataset=dataset,
            classes=classes,
            rows=rows,
            participant_of=participant_of,
            labels=labels,
            groups=groups,
            folds=folds,
        )
        if len(cohort.scene_names) > _MOST_SCENES:
            raise UserError(
                f"The scene column has {len(cohort.scene_names)} values, over the limit of "
                f"{_MOST_SCENES}. It names the kind of scene, alike for all participants."
            )
        return cohort

    def column(self, name: str) -> list[str]:
        cells = self.dataset.columns.get(name)
        return [cells[row].strip() if cells else "" for row in self.rows]

    @cached_property
    def first_rows(self) -> np.ndarray:
        return self.rows[np.unique(self.participant_of, return_index=True)[1]]

    @cached_property
    def scenes(self) -> np.ndarray:
        return np.array(_one_case(self.column(SCENE)))

    @cached_property
    def scene_names(self) -> list[str]:
        return list(dict.fromkeys(self.scenes.tolist()))

    @cached_property
    def fps(self) -> np.ndarray:
        """For each clip: its own, or else the others' median."""
        rates = np.array([frame_rate(cell) if cell else np.nan for cell in self.column("fps")])
        usual = _USUAL_FPS if np.isnan(rates).all() else np.nanmedian(rates)
        return np.where(np.isnan(rates), usual, rates)

    @cached_property
    def unnamed_pairs(self) -> int:
        """Clips of two people that do not say which is the participant."""
        pairs = self.dataset.people_per_clip == 2
        return int((pairs & ~has_roles(self.dataset))[self.rows].sum())

    def attributes(self, wanted: Sequence[str] | None) -> dict[str, np.ndarray]:
        """Each attribute node's column as 1, 0, or -1 where it is empty, for each clip."""
        columns = [name for name in self.dataset.columns if name not in RESERVED]
        if wanted is not None:
            columns = [columns[find_name(n, columns, "study.nodes", "column")] for n in wanted]
        found = {}
        for name in columns:
            cells = [cell.lower() for cell in self.column(name)]
            answers = np.array([int(ANSWERS.get(cell, -1)) for cell in cells])
            stray = [cell for cell in cells if cell not in ANSWERS and cell not in NO_ANSWER]
            papers = name.replace("_", " ") in _PAPERS_NODES
            no, yes = (self.participant_of[answers == answer] for answer in (0, 1))
            if wanted is None and not papers and (stray or not np.isin(no, yes).any()):
                continue
            if stray:
                raise UserError(
                    f"The column {name!r} holds {stray[0]!r}. A node needs yes, no or nothing."
                )
            # Each network is trained without two of the folds.
            if len(no) and len(yes) and len(set(self.folds[np.r_[no, yes]])) > 2:
                found[name] = answers
            elif wanted is not None:
                raise UserError(f"study.nodes: {name!r} needs yes and no, for more participants.")
        return found

    def shuffled_labels(self, seed: int) -> np.ndarray:
        """Groups exchange their labels within each fold, which keeps the folds stratified."""
        random, firsts = np.random.default_rng(seed), np.unique(self.groups, return_index=True)[1]
        by_group = self.labels[firsts]
        for fold in range(FOLDS):
            inside = self.folds[firsts] == fold
            by_group[inside] = random.permutation(by_group[inside])
        return by_group[self.groups]


def _two_classes(dataset: Dataset, spec: Spec) -> list[int]:
    if spec.protocol not in (None, "cv5"):
        raise UserError(f"protocol: a study always uses cv5, not {spec.protocol!r}.")
    names = [dataset.classes[find_name(n, dataset.classes, "classes")] for n in spec.classes or ()]
    names = list(dict.fromkeys(names or dataset.classes))
    if len(names) != 2:
        raise UserError(
            f"A study compares two labels, and the dataset {dataset.name} has {len(names)} "
            f"({', '.join(names[:5])}). Choose two with --set 'classes=[ONE, OTHER]'."
        )
    if spec.study.positive:
        names.append(names.pop(find_name(spec.study.positive, names, "study.positive", "label")))
    else:
        names.sort(key=lambda name: _positiveness(name.lower()))
    return [dataset.classes.index(name) for name in names]


def _positiveness(label: str) -> int:
    negative = _NEGATIVE.search(label.replace("atypical", "").replace("_", " "))
    return -1 if negative else 1 if _POSITIVE.search(label) else 0


def _one_case(cells: Sequence[str]) -> list[str]:
    spelling: dict[str, str] = {}
    return [spelling.setdefault(cell.strip().casefold(), cell.strip()) for cell in cells]
