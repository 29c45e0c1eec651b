"""Saves a search's final tree, and the files that go with it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from treesearch.data.dataset import Dataset
from treesearch.data.dominance import has_roles
from treesearch.data.layout import Layout
from treesearch.evaluation.metrics import some_of
from treesearch.model.network_part import NetworkPart
from treesearch.model.preprocessing import STORED_FRAMES
from treesearch.model.tree_model import TreeModel
from treesearch.registry.reproduction import save_sample
from treesearch.search.candidate import Choice
from treesearch.search.context import Member
from treesearch.search.preparation import Selection
from treesearch.search.taxonomy import Taxonomy
from treesearch.search.training_summary import save_range
from treesearch.workspace.outputs import as_csv

_PREFIX = "network."
_ROWS_AT_ONCE = 2000


def tree_model(
    choice: Choice, dataset: Dataset, taxonomy: Taxonomy, body: Layout | None
) -> TreeModel:
    candidate = choice.candidate
    ridges = {place: voter.ridge for place, voter in enumerate(candidate.voters) if voter.ridge}
    return TreeModel(
        layout=dataset.layout,
        people=dataset.people,
        stored_frames=STORED_FRAMES,
        classes=taxonomy.classes,
        tree=candidate.tree,
        side_names={split: taxonomy.side_names(split) for split in candidate.tree.splits()},
        fusion=candidate.fusion,
        encoders=[part_of(voter.member) for voter in candidate.voters if voter.member],
        ridge=next((ridge.weights() for ridge in ridges.values()), None),
        ridge_place=next(iter(ridges), 0),
        nodes=[part_of(node.network) for node in candidate.nodes],
        costs=choice.costs.tolist(),
        thresholds=choice.thresholds,
        body=body,
        stacker=candidate.stacker,
    )


def save_tree(
    choice: Choice,
    selection: Selection,
    taxonomy: Taxonomy,
    results: Path,
    *,
    trained_on: np.ndarray,
    scored: np.ndarray,
    body: Layout | None = None,
    swapped: bool = True,
) -> None:
    """With a sample for `promote` to check it against. The arrays are clips of the selection.

    `swapped` says whether two people were learned in either order.
    """
    candidate, dataset = choice.candidate, selection.dataset
    ordered = not swapped and bool((has_roles(dataset) & (dataset.people_per_clip == 2)).any())
    model = replace(tree_model(choice, dataset, taxonomy, body), ordered=ordered)
    model.save(results / "model")
    save_range(dataset, selection.rows[trained_on], results / "model")
    some = some_of(selection.labels[scored])
    routing = candidate.routing(some)
    predicted = candidate.predicted(routing)
    confidence = np.exp(routing.log_probabilities()[np.arange(len(predicted)), predicted])
    names = np.array(taxonomy.classes)[predicted]
    rows = selection.rows[scored[some]]
    save_sample(results / "sample.npz", dataset, rows, names, confidence, model.main_person)


def save_probabilities(
    path: Path, selection: Selection, rows: np.ndarray, predicted: np.ndarray, chances: np.ndarray
) -> None:
    """A row for each test clip. `rows` are their places in the dataset."""
    dataset, classes = selection.dataset, selection.classes
    headings = [f"p({name})" for name in classes]
    with path.open("w", encoding="utf-8", newline="") as file:
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            table = [
                {
                    "clip": dataset.clips[row],
                    "subject": dataset.subjects[row],
                    "label": dataset.classes[dataset.labels[row]],
                    "predicted": classes[label],
                }
                | dict(zip(headings, map("{:.6g}".format, own), strict=True))
                for row, label, own in zip(
                    rows[some], predicted[some], chances[some].tolist(), strict=True
                )
            ]
            file.write(as_csv(table, header=not first))


def part_of(member: Member) -> NetworkPart:
    weights = member.trained.weights.items()
    return NetworkPart(
        architecture=member.job.architecture,
        groups=member.job.groups,
        shared_blocks=member.job.shared_blocks,
        weights={name.removeprefix(_PREFIX): w for name, w in weights if name.startswith(_PREFIX)},
    )
