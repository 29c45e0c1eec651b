"""The files of a saved tree: JSON and safetensors, so that loading one runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from treesearch.data.layout import Layout
from treesearch.errors import UserError

MODEL_FORMAT = 2
_FACTS, _WEIGHTS = "tree.json", "weights.safetensors"

Weights = Mapping[str, np.ndarray]


def write_folder(folder: Path, facts: dict[str, Any], weights: Mapping[str, Weights]) -> None:
    """`weights` are by owner, such as `encoders.0`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _FACTS).write_text(json.dumps({"format": MODEL_FORMAT} | facts), encoding="utf-8")
    arrays = {
        f"{owner}/{name}": np.array(array, order="C")
        for owner, named in weights.items()
        for name, array in named.items()
    }
    (folder / _WEIGHTS).write_bytes(save(arrays))  # Its own writer would hide it from others.


def read_facts(folder: Path) -> dict[str, Any]:
    try:
        facts = json.loads((folder / _FACTS).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise UserError(f"This is not a whole treesearch model: {error}") from error
    if facts["format"] > MODEL_FORMAT:
        raise UserError(
            f"The model has format version {facts['format']}, and this treesearch reads up to "
            f"{MODEL_FORMAT}. Upgrade treesearch."
        )
    return facts


def read_layout(folder: Path) -> Layout:
    return Layout.from_dict(read_facts(folder)["layout"])


def read_weights(folder: Path) -> dict[str, dict[str, np.ndarray]]:
    try:
        arrays = load_file(folder / _WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise UserError(f"{folder / _WEIGHTS} is damaged: {error}") from error
    weights: dict[str, dict[str, np.ndarray]] = {}
    for path, array in arrays.items():
        owner, _, name = path.partition("/")
        weights.setdefault(owner, {})[name] = array
    return weights
