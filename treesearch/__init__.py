"""Find the best decision tree of skeleton-action classifiers.

Each command is a function here, and returns what the command prints with `--json`.
"""

from importlib import import_module
from typing import Any

from treesearch.environment import keep_libraries_private
from treesearch.errors import UserError

__version__ = "0.1.0"

keep_libraries_private()

# Imported on first use: Ray, PyTorch and MLflow take seconds to load.
_HOMES = {
    "import_dataset": "treesearch.data.verbs",
    "inspect_dataset": "treesearch.data.verbs",
    "open_dataset": "treesearch.data.dataset",
    "search": "treesearch.searching.verbs",
    "status": "treesearch.searching.verbs",
    "submit": "treesearch.searching.submission",
    "clean": "treesearch.clearing",
    "demo": "treesearch.demonstration",
    "report": "treesearch.reporting",
    "compare": "treesearch.comparison",
    "ui": "treesearch.tracking.server",
    "promote": "treesearch.tracking.registry",
    "rollback": "treesearch.tracking.registry",
    "predict": "treesearch.prediction",
}
__all__ = ["UserError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'treesearch' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
