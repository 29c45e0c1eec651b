"""The paper's tables. Each column is a search of its own, called NAME.COLUMN."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from search_spaces.loader import changed
from treesearch.data.dataset import Dataset
from treesearch.data.dominance import has_roles
from treesearch.errors import UserError
from treesearch.evaluation.outcomes import load_outcomes
from treesearch.search.budget import Clock, parse_budget
from treesearch.search.search_request import SearchRequest
from treesearch.search.task import Task
from treesearch.search.taxonomy import attributes_of
from treesearch.workspace.record import PaperTable, SearchRecord
from treesearch.workspace.search_folder import SearchFolder
from treesearch.workspace.tree_result import TreeResult

_TITLES = {
    1: "Symmetric and asymmetric interactions, without and with the IAM",
    2: "Mutual actions, by the graph that is learned",
    3: "Specialists on each side of an attribute",
    4: "Binary nodes, from scratch and from MS²L",
    5: "Balanced accuracy in each fold, without and with the IAM",
}
_GRAPHS = {1: ("off", "iam"), 2: ("off", "mask", "iam"), 5: ("off", "mirror")}
_GRAPH_NAMES = {"off": "without IAM", "mask": "ST-GCN mask", "iam": "IAM", "mirror": "IAM"}
_ATTRIBUTES = {3: ("lower body", "periodic"), 4: ("symmetric", "lower body", "periodic")}
_STARTS = {"scratch": {}, "MS2L": {"nodes.kind": "ms2l", "ms2l.mode": "pretrain"}}

Changes = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    request: SearchRequest


def run_table(
    request: SearchRequest,
    task: Task,
    record: SearchRecord,
    run: Callable[[SearchRequest, Clock], dict[str, Any]],
) -> None:
    columns = columns_of(request, task)
    found, used = [], 0.0
    try:
        for number, column in enumerate(columns):
            record.progress = f"column {number + 1}/{len(columns)}: {column.request.folder.name}"
            request.folder.write(record)
            found.append(run(column.request, Clock()))
            used += found[-1]["seconds"]
        cells = [_cells(column.request.folder) for column in columns]
        record.table = PaperTable(
            title=f"Table {request.spec.table}. {_TITLES[request.spec.table or 0]}",
            columns=[column.title for column in columns],
            rows={row: [own.get(row) for own in cells] for own in cells for row in own},
            searches=[facts["name"] for facts in found],
            test=found[-1]["test"],
        )
        record.state, record.run_id = "finished", found[-1]["run_id"]
        record.trees_scored = sum(facts["trees_scored"] for facts in found)
        record.ledger.trained = sum(facts["networks_trained"] for facts in found)
        record.ledger.reused = sum(facts["networks_reused"] for facts in found)
    finally:
        record.seconds = used
        request.folder.write(record)


def columns_of(request: SearchRequest, task: Task) -> list[Column]:
    """Each has an equal share of the budget, and has been checked against the data."""
    variants, columns = _variants(request, task.dataset), []
    budget = f"{parse_budget(request.spec.budget) / len(variants):.0f}s"
    for title, changes in variants.items():
        name = "-".join(title.lower().replace(",", "").split())
        folder = SearchFolder(
            request.folder.workspace, f"{request.folder.name}.{name}", **request.flags
        )
        spec = changed(request.spec, changes | {"table": None, "budget": budget})
        columns.append(Column(title, replace(request, spec=spec, folder=folder)))
        try:
            columns[-1].request.checked(type(task))
        except UserError as error:
            raise UserError(
                f"Each of the table's {len(variants)} columns is a search. {error}"
            ) from None
    return columns


def _variants(request: SearchRequest, dataset: Dataset) -> dict[str, Changes]:
    number = request.spec.table or 0
    graphs = {_GRAPH_NAMES[mode]: {"iam.mode": mode} for mode in _GRAPHS.get(number, ())}
    if number == 5:
        return graphs
    known = attributes_of(dataset.classes, request.spec).values
    wanted = _ATTRIBUTES.get(number, ("symmetric",))
    splits: dict[str, Changes] = {
        name: {"classes": [dataset.classes[c] for c in known[name]], "structures.split_by": [name]}
        for name in wanted
        if len(set(known.get(name, {}).values())) == 2
    }
    if number == 4 and has_roles(dataset).any():
        splits["dominance"] = {"task": "dominance", "attributes": None}
    if not splits:
        raise UserError(
            f"Table {number} needs classes that differ in {' or '.join(map(repr, wanted))}, and "
            f"the dataset {dataset.name} has none. Set `attributes` to a table of its classes."
        )
    if graphs:
        return {title: splits["symmetric"] | graph for title, graph in graphs.items()}
    if number == 3:
        return splits
    return {
        f"{name}, {start}": split | changes
        for name, split in splits.items()
        for start, changes in _STARTS.items()
    }


def _cells(folder: SearchFolder) -> dict[str, float]:
    _, result = folder.finished()
    if not isinstance(result, TreeResult):
        scores = [fold.balanced_accuracy for fold in result.folds]
        by_fold = {f"Fold {number}": score for number, score in enumerate(scores, start=1)}
        return by_fold | {"Mean": float(np.mean(scores))}
    test = load_outcomes(folder.results(result.number), "test", len(result.folds))
    roots = [fold.nodes[0] for fold in result.folds]
    routed = sum((root.test_accuracy or 0) * root.test_clips for root in roots)
    cells = {
        "Flat baseline": result.test["flat"],
        "Root node": routed / result.test_clips,
        "Real routing": result.test["hard"],
    }
    if roots[0].named:
        cells["Oracle routing (upper bound)"] = result.test["oracle"]
        cells["Flat baseline with that oracle"] = result.test["flat_oracle"]
        for name, side in zip(roots[0].side_names, roots[0].sides, strict=True):
            if (beneath := np.isin(test.labels, side)).any():
                cells[f"Oracle, {name} clips"] = float(test.correct("oracle")[beneath].mean())
    return cells
