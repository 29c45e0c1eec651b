"""Refuses weights that were trained on the clips which a search is about to be judged on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from treesearch.data.copies import find_copies
from treesearch.data.dataset import Dataset, open_dataset
from treesearch.data.joint_names import namesakes, places
from treesearch.data.layout import Layout
from treesearch.data.protocols import Fold
from treesearch.errors import UserError
from treesearch.evaluation.outcomes import load_outcomes
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import SearchFolder

# With fewer joints in common, different recordings would look alike.
_FEWEST_JOINTS = 5


@dataclass(frozen=True, slots=True)
class HeldOut:
    """The clips of a dataset that a search validates or tests on."""

    dataset: Dataset
    rows: np.ndarray
    training_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """Those that it only trains on."""

    @classmethod
    def of(cls, dataset: Dataset, folds: Sequence[Fold]) -> HeldOut:
        rows = np.unique(np.concatenate([part for f in folds for part in (f.val, f.test)]))
        return cls(dataset, rows, np.setdiff1d(np.concatenate([f.train for f in folds]), rows))

    @property
    def subjects(self) -> set[str]:
        """The people who are meant to be new to the networks."""
        everyone = np.array(self.dataset.subjects)
        return set(everyone[self.rows]) - set(everyone[self.training_rows]) - {""}


def check_unseen(search: str, held_out: HeldOut, workspace: Workspace) -> None:
    """The search, and every search that it started from, must never have trained on `held_out`."""
    for record, source, trained in _ancestry(search, workspace):
        if seen := _seen_part(source, trained, held_out):
            via = "" if record.name == search else f", from which {search} started,"
            raise UserError(
                f"The search {record.name}{via} trained on {seen} that this search validates or "
                "tests on, so the scores would be too good. Start from a search of other "
                "recordings. To go on with a search, give it a larger --budget."
            )


def _ancestry(
    search: str, workspace: Workspace
) -> Iterator[tuple[SearchRecord, Dataset, np.ndarray]]:
    """Each search, with its dataset and a mask of the clips that its model may have learned."""
    visited: set[str] = set()
    while search and search not in visited:
        visited.add(search)
        folder = SearchFolder(workspace, search)
        record, result = folder.finished()
        dataset = _dataset_of(record, folder.workspace)
        # The classes of dominance are not the dataset's, and any clip may have been used.
        known = [n for n, name in enumerate(dataset.classes) if name in record.classes]
        trained = np.isin(dataset.labels, [-1, *known]) if known else np.ones(len(dataset), bool)
        if len(result.folds) == 1:  # With more, the model is fitted on all the data.
            trained[load_outcomes(folder.results(result.number), "test", 1).rows] = False
        yield record, dataset, trained
        search = str(record.spec.get("network.start") or "").partition(" (")[0]


def _dataset_of(record: SearchRecord, workspace: Workspace) -> Dataset:
    missing = UserError(
        f"The dataset {record.dataset} that the search {record.name} trained on has been removed "
        "or replaced, so it cannot be checked for copies of this search's test clips. Import it "
        "again under that name."
    )
    try:
        dataset = open_dataset(record.dataset, workspace)
    except UserError as error:
        raise missing from error
    if dataset.fingerprint != record.fingerprint:
        raise missing
    return dataset


def _seen_part(source: Dataset, trained: np.ndarray, held_out: HeldOut) -> str:
    """In words, or "" if there is none."""
    recordings, own = _recordings(source, held_out.dataset)
    if count := np.isin(own[held_out.rows], recordings[trained]).sum():
        return f"{count} of the {len(held_out.rows)} clips, or copies of them,"
    # Subjects' ids mean the same in two datasets only if they share a recording.
    people = held_out.subjects & set(np.array(source.subjects)[trained])
    if people and np.isin(own, recordings).any():
        return f"other clips of {len(people)} of the subjects"
    return ""


def _recordings(one: Dataset, other: Dataset) -> list[np.ndarray]:
    """A number for each clip of the two datasets, which its copies have too."""
    numbers = np.arange(len(one) + len(other))
    layout, joints = _common_joints(one.layout, other.layout)
    if len(layout.joints) >= min(_FEWEST_JOINTS, len(one.layout.joints)):
        clips = (
            np.ascontiguousarray(clip[:, :, kept, : len(layout.axes)])
            for dataset, kept in zip((one, other), joints, strict=True)
            for clip in dataset.iter_keypoints()
        )
        for group in find_copies(clips, layout):
            numbers[group] = group[0]
    return np.split(numbers, [len(one)])


def _common_joints(one: Layout, other: Layout) -> tuple[Layout, tuple[list[int], list[int]]]:
    """The layout of the joints and axes that both have, and those joints' places in each."""
    there = places(other)
    pairs = {there[key]: joint for key, joint in places(one).items() if key in there}
    for joint, found in namesakes(one, other).items():
        if len(found) == 1 and joint not in pairs.values():
            pairs.setdefault(found[0], joint)
    own = {joint: number for number, joint in enumerate(pairs.values())}
    layout = replace(
        one,
        joints=tuple(one.joints[joint] for joint in own),
        bones=tuple((own[a], own[b]) for a, b in one.bones if {a, b} <= own.keys()),
        mirror=tuple((own[a], own[b]) for a, b in one.mirror if {a, b} <= own.keys()),
        center=own.get(one.center, 0),
        axes=one.axes[: min(one.dimensions, other.dimensions)],
    )
    return layout, (list(own), list(pairs))
