"""The participants of a study, with their endpoint, folds, scenes and manifest columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from search_spaces.spec import CohortSection, Spec
from treesearch.cohort import columns
from treesearch.cohort.columns import RESERVED, SCENE
from treesearch.cohort.endpoints import ContinuousEndpoint, Endpoint, GroupEndpoint
from treesearch.cohort.folds import EXTERNAL, FoldRule, Partition, dealt_folds, given_folds
from treesearch.data.dataset import Dataset
from treesearch.data.dominance import has_roles
from treesearch.data.grouping import joined_groups
from treesearch.data.readers.times import frame_rate
from treesearch.errors import UserError
from treesearch.search.taxonomy import ANSWERS, NO_ANSWER, find_name

_USUAL_FPS = 30.0
_MOST_SCENES = 100
_PAPERS_NODES = ("object interaction", "symmetry", "sameness")
_NEGATIVE = re.compile(r"^(non?|not)\b|^(n|td|nt|tdc|hc|0|false|neg.*)$|typical|control|healthy")
_POSITIVE = re.compile(r"asd|autis|atypical|^(y|yes|1|true|pos.*|case|patient)$")


@dataclass(frozen=True, kw_only=True)
class Cohort:
    dataset: Dataset
    rows: np.ndarray
    """The clips' places in the dataset."""
    participant_of: np.ndarray
    """For each clip."""
    endpoint: Endpoint
    groups: np.ndarray
    """For each participant. Those who share a recording are in one group."""
    partition: Partition
    notes: Sequence[str]
    """What a reader of the results should know of who was counted, and how."""

    @classmethod
    def of(cls, dataset: Dataset, spec: Spec) -> Cohort:
        wanted, order = spec.study, _classes(dataset, spec)
        rule = FoldRule.of(dataset, spec.protocol)
        used = np.isin(dataset.labels, order) | bool(wanted.outcome and not spec.classes)
        rows = np.flatnonzero(used & _in_scenes(dataset, wanted.scenes))
        participant_of, unmeasured = _participants(dataset, rows), 0
        if wanted.outcome:
            name, cells = _outcome_column(dataset, wanted.outcome)
            values = columns.participant_means(participant_of, cells[rows])
            missing = np.isnan(values)
            unmeasured, rows = int(missing.sum()), rows[~missing[participant_of]]
            participant_of, values = _participants(dataset, rows), values[~missing]
        firsts = rows[np.unique(participant_of, return_index=True)[1]]
        joined = joined_groups(dataset.copies, len(dataset), dataset.subjects, dataset.recordings)
        groups = np.unique(joined[firsts], return_inverse=True)[1]
        external = np.isin(joined[firsts], joined[rule.test_clips])
        if external.all():
            raise UserError(
                "Every participant has a row whose split is test, so no one is left to train on. "
                "Mark whole participants, or pass over the column with --set protocol=cv5."
            )
        endpoint = (
            ContinuousEndpoint.of(name, values, ~external)
            if wanted.outcome
            else _group_endpoint(dataset, order, rows, firsts[participant_of], wanted)
        )
        if rule.given:
            folds = columns.in_one_case([rule.given[row] for row in rows])
            by_clip = zip(groups[participant_of].tolist(), folds, strict=True)
            partition = given_folds(rule.name, by_clip, endpoint, groups, external)
        else:
            partition = dealt_folds(rule, endpoint, groups, external, wanted.repeat)
        moved = (external[participant_of] & ~rule.test_clips[rows]).sum()
        notes = {
            f"{unmeasured} participants have no {wanted.outcome} and are left out.": unmeasured,
            f"{moved} more clips are held out, since they share a participant or a recording "
            "with test rows.": moved,
            f"Participants who share a recording are kept in one fold, which leaves "
            f"{len(set(groups))} independent groups.": len(set(groups)) < len(groups),
        }
        cohort = cls(
            dataset=dataset,
            rows=rows,
            participant_of=participant_of,
            endpoint=endpoint,
            groups=groups,
            partition=partition,
            notes=[note for note, applies in notes.items() if applies],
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
        return np.array(columns.in_one_case(self.column(SCENE)))

    @cached_property
    def scene_names(self) -> list[str]:
        """Those that models can be trained on."""
        inside = ~self.partition.external[self.participant_of]
        return list(dict.fromkeys(self.scenes[inside].tolist()))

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
        names = [name for name in self.dataset.columns if name not in RESERVED]
        if wanted is not None:
            names = [names[find_name(n, names, "study.nodes", "column")] for n in wanted]
        found = {}
        for name in names:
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
            folds = set(self.partition.fold_of[np.r_[no, yes]]) - {EXTERNAL}
            if len(no) and len(yes) and len(folds) > 2:
                found[name] = answers
            elif wanted is not None:
                raise UserError(f"study.nodes: {name!r} needs yes and no, for more participants.")
        return found

    def shuffled(self, seed: int) -> Endpoint:
        """Groups exchange their endpoints within each fold, which keeps the folds stratified."""
        random, firsts = np.random.default_rng(seed), np.unique(self.groups, return_index=True)[1]
        donors = firsts.copy()
        for fold in range(len(self.partition.names)):
            inside = self.partition.fold_of[firsts] == fold
            donors[inside] = random.permutation(firsts[inside])
        return self.endpoint.where(donors[self.groups])


def _classes(dataset: Dataset, spec: Spec) -> list[int]:
    """The labels to use. Of two, the positive one is the second."""
    wanted = spec.study
    names = [dataset.classes[find_name(n, dataset.classes, "classes")] for n in spec.classes or ()]
    names = list(dict.fromkeys(names or dataset.classes))
    if len(names) < 2 and not wanted.outcome:
        raise UserError(
            f"A study compares two labels or more, and the dataset {dataset.name} has "
            f"{len(names)}. To estimate a number instead, name its column in study.outcome."
        )
    for key in ("positive", "sensitivity", "prevalence"):
        if getattr(wanted, key) and (len(names) != 2 or wanted.outcome):
            raise UserError(
                f"study.{key} is for a study of two labels. Remove it, or choose two with "
                "--set 'classes=[ONE, OTHER]' and no study.outcome."
            )
    if wanted.positive:
        names.append(names.pop(find_name(wanted.positive, names, "study.positive", "label")))
    else:
        names.sort(key=lambda name: _positiveness(name.lower()))
    return [dataset.classes.index(name) for name in names]


def _positiveness(label: str) -> int:
    negative = _NEGATIVE.search(label.replace("atypical", "").replace("_", " "))
    return -1 if negative else 1 if _POSITIVE.search(label) else 0


def _in_scenes(dataset: Dataset, wanted: Sequence[str] | None) -> np.ndarray:
    if not wanted:
        return np.ones(len(dataset), bool)
    scenes = columns.in_one_case(dataset.columns.get(SCENE, [""] * len(dataset)))
    known = sorted(set(scenes) - {""})
    return np.isin(scenes, [known[find_name(s, known, "study.scenes", "scene")] for s in wanted])


def _participants(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    subjects = [dataset.subjects[row] for row in rows]
    if not subjects:
        raise UserError(f"No clip of {dataset.name} has the labels, scenes and outcome asked for.")
    if "" in subjects:
        raise UserError(
            f"The clip {dataset.clips[rows[subjects.index('')]]!r} has no subject. A study "
            "counts participants: give every row of the manifest a subject."
        )
    numbers = {name: number for number, name in enumerate(dict.fromkeys(subjects))}
    return np.array([numbers[name] for name in subjects])


def _group_endpoint(
    dataset: Dataset, order: list[int], rows: np.ndarray, firsts: np.ndarray, spec: CohortSection
) -> GroupEndpoint:
    """`firsts` has, for each of the `rows`, the first row of its participant."""
    if len(odd := rows[dataset.labels[rows] != dataset.labels[firsts]]):
        raise UserError(
            f"The subject {dataset.subjects[odd[0]]!r} has more than one label. A study needs one "
            "for each participant: if two people share this id, give them different ones."
        )
    return GroupEndpoint(
        classes=tuple(dataset.classes[label] for label in order),
        labels=np.array([order.index(label) for label in dataset.labels[np.unique(firsts)]]),
        fusions=spec.fusions,
        sensitivity=spec.sensitivity,
    )


def _outcome_column(dataset: Dataset, wanted: str) -> tuple[str, np.ndarray]:
    """Its name, and each clip's number."""
    labels = [(*dataset.classes, "")[label] for label in dataset.labels]
    offered = dataset.columns | {"label": labels}
    name = list(offered)[find_name(wanted, list(offered), "study.outcome", "column")]
    cells = [cell.strip() for cell in offered[name]]
    if stray := columns.not_numbers(cells):
        raise UserError(f"study.outcome: the column {name!r} holds {stray[0]!r}, not a number.")
    return name, columns.numbers(cells)
