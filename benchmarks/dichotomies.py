"""The peer of `structure`: ndscape fits and scores the trees in a folder. It needs no product."""

import json
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

_SECONDS = 3.0


@dataclass(frozen=True)
class Decided:
    """A node's classifier, whose answers are already known."""

    probabilities: np.ndarray

    def predict_proba(self, _: np.ndarray) -> np.ndarray:
        return self.probabilities


def measure(folder: Path) -> dict[str, float]:
    dichotomy = import_module("ndscape").ND
    trees = json.loads((folder / "trees.json").read_bytes())
    arrays = dict(np.load(folder / "arrays.npz"))
    classes = range(arrays["probabilities"].shape[1])

    def seconds_for(tree: list) -> float:
        start = time.perf_counter()
        fitted = dichotomy(tree, classes).fit(arrays["train"], arrays["train_labels"])
        fitted.score(arrays["val"], arrays["val_labels"])
        return time.perf_counter() - start

    seconds_for(trees[0])
    times: list[float] = []
    while sum(times) < _SECONDS:
        times.append(seconds_for(trees[len(times) % len(trees)]))
    given = dichotomy.from_trained(trees[0], classes, list(map(Decided, arrays["decisions"])))
    difference = given.predict_proba(arrays["val"]) - arrays["probabilities"]
    return {"speed": len(times) / sum(times), "difference": float(np.abs(difference).max())}


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]))))
