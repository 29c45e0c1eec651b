"""Distinct trees scored a second, Optuna included, beside ndscape. Both sides have one thread."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.sides import PEERS_PYTHON, run_module
from search_spaces.attributes import TABLES
from search_spaces.loader import load_spec
from search_spaces.structure import StructureSpace
from search_spaces.studies import open_storage, open_study
from search_spaces.tree import Tree, classes_of, fan
from trainables.scoring import Scores
from trainables.trained import Trained
from treesearch.data.tables import read_table
from treesearch.model.fusion import Routing, columns_of, decide, one_each
from treesearch.search.heads import HeadFitter
from treesearch.search.stages.structures import TreeScorer
from treesearch.search.taxonomy import read_attributes

# The attribute table, and the training and validation clips of a class that a search scores with.
_CASES = {27: ("utd-mhad", 12, 4), 120: ("ntu", 48, 8)}
_FEATURES, _PEER_TREES = 128, 200
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run(arguments: list[str]) -> dict[str, Any]:
    """`ratio` is the least of the cases'."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks structure", description=__doc__)
    parser.add_argument("--classes", nargs="+", type=int, choices=_CASES, default=list(_CASES))
    parser.add_argument("--trees", type=int, default=10_000)
    options = parser.parse_args(arguments)
    if not PEERS_PYTHON.exists():
        sys.exit("ndscape is not installed. Run `make peers`.")
    cases = {f"{count} classes": _contest(count, options.trees) for count in options.classes}
    ratio = min(case["ratio"] for case in cases.values())
    return {"peer": "ndscape", "trees_per_second": cases, "ratio": ratio}


def _contest(classes: int, count: int) -> dict[str, float]:
    encoder, labels = _encoder(classes)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        trees, times = _search(encoder, labels, count, Path(scratch))
        _hand_over(Random(0).choices(trees, k=_PEER_TREES), encoder, labels, Path(scratch))
        peer = run_module(PEERS_PYTHON, "dichotomies", scratch, variables=_ONE_THREAD)
    speed, tenth = count / times[count], count // 10
    return {
        "product": round(speed, 1),
        "product_first_tenth": round(tenth / times[tenth], 1),
        "product_last_tenth": round(tenth / (times[count] - times[count - tenth]), 1),
        "peer": round(peer["speed"], 2),
        "ratio": round(speed / peer["speed"], 1),
        "largest_probability_difference": peer["difference"],
    }


def _encoder(classes: int) -> tuple[Trained, np.ndarray]:
    """Generated features, with classes in families of four, and the validation labels."""
    random = np.random.default_rng(0)
    families, own = random.normal(size=(2, classes, _FEATURES)).astype(np.float32)
    means = 0.4 * families[np.arange(classes) // 4] + 0.25 * own
    labels = [np.repeat(np.arange(classes), clips) for clips in _CASES[classes][1:]]
    train, val = (means[y] + random.standard_normal((len(y), _FEATURES), "f") for y in labels)
    bias = -np.square(means).sum(axis=1) / 2
    encoder = Trained(
        key="generated",
        groups=one_each(tuple(range(classes))),
        curve=(),
        weights={"network.head.weight": means, "network.head.bias": bias},
        scores=Scores(val @ means.T + bias, val),
        sample_features=train,
        sample_labels=labels[0],
    )
    return encoder, labels[1]


def _search(
    encoder: Trained, labels: np.ndarray, count: int, folder: Path
) -> tuple[list[Tree], list[float]]:
    """The distinct trees, and the seconds by which 0, 1, 2 and so on had been scored."""
    spec, classes = load_spec("auto").structures, len(encoder.groups)
    [table] = [path for path in TABLES if path.stem == _CASES[classes][0]]
    attributes = read_attributes(table, list(read_table(table, ["class"])["class"])[:classes])
    start, times = time.perf_counter(), [0.0]
    scorer = TreeScorer(encoder, labels, attributes, spec)

    def timed_cost(tree: Tree) -> float:
        cost = scorer(tree)
        times.append(time.perf_counter() - start)
        return cost

    space = StructureSpace(
        top=fan(range(classes)),
        attributes=attributes,
        distances=scorer.distances,
        cost=timed_cost,
        edits_per_trial=spec.edits_per_trial,
        seed=0,
    )
    starts = space.first_trials()
    storage = open_storage(folder / "journal")
    study = open_study(
        storage, "benchmark", "trees", seed=0, first_trials=starts, startup_trials=len(starts)
    )
    while len(space.costs) < count:
        space.add_trial(study)
    return list(space.costs), times


def _hand_over(trees: list[Tree], encoder: Trained, labels: np.ndarray, folder: Path) -> None:
    """The features, the trees, and our decisions and class probabilities for the first tree."""
    heads, features = HeadFitter(encoder), encoder.scores.features
    decisions = {
        split: decide(heads.fit(classes_of(split))(features), columns_of(split))
        for split in trees[0].splits()
    }
    (folder / "trees.json").write_text(json.dumps([tree.splits() for tree in trees]))
    np.savez(
        folder / "arrays.npz",
        train=encoder.sample_features,
        train_labels=encoder.sample_labels,
        val=features,
        val_labels=labels,
        decisions=np.exp(list(decisions.values())),
        probabilities=np.exp(Routing(trees[0], decisions).log_probabilities()),
    )
