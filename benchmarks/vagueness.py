"""How vague answers must be to remove three quarters of the test errors: by a search's tree, by
plain refusal, and by the best of as many random trees as the search scored.

All read the same test probabilities. The threshold is swept on the test clips for each alike, and
the random tree is picked on them too, which favours it.
"""

import argparse
import csv
from bisect import bisect_left
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import treesearch
from search_spaces.builders import random_tree
from search_spaces.tree import Tree, fan, from_nested
from treesearch.model.paths import Paths

_PENALTIES = np.geomspace(0.5, 1e6, 512)


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks vagueness", description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("searches", nargs="+", help="Each of one fold.")
    options = parser.parse_args(arguments)
    return {name: _search(options.workspace, name) for name in options.searches}


def _search(workspace: Path, name: str) -> dict[str, Any]:
    facts = treesearch.status(name, workspace=workspace)
    classes, table = facts["classes"], f"searches/{name}/result-{facts['times_tested']}/test-1.csv"
    rows = list(csv.DictReader((workspace / table).read_text(encoding="utf-8").splitlines()))
    chances = np.array([[row[f"p({label})"] for label in classes] for row in rows], np.float32)
    labels = np.array([classes.index(row["label"]) for row in rows])
    tree, random = from_nested(facts["folds"][0]["tree"]), Random(0)
    drawn = (random_tree(tree.classes, random) for _ in range(facts["trees_scored"]))
    return {
        "errors": int((chances.argmax(axis=1) != labels).sum()),
        "tree": vagueness(tree, chances, labels),
        "refusal": vagueness(fan(tree.classes), chances, labels),
        "best_random_tree": min(vagueness(one, chances, labels) for one in drawn),
        "random_trees": facts["trees_scored"],
    }


def vagueness(tree: Tree, chances: np.ndarray, labels: np.ndarray) -> float:
    paths, predicted = Paths(tree), chances.argmax(axis=1)
    allowed = (predicted != labels).sum() // 4

    def stops(penalty: float) -> np.ndarray:
        return paths.stops(chances, predicted, [penalty])[0]

    def enough(penalty: float) -> bool:
        return bool((~paths.members[labels, stops(penalty)]).sum() <= allowed)

    least = min(bisect_left(_PENALTIES, True, key=enough), len(_PENALTIES) - 1)
    return round(float(paths.vagueness[stops(_PENALTIES[least])].mean()), 4)
