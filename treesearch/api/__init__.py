"""Every command as a function, which returns what the command prints with `--json`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from treesearch.api.comparison import compare as compare
    from treesearch.api.control import follow as follow
    from treesearch.api.control import stop as stop
    from treesearch.api.datasets import import_dataset as import_dataset
    from treesearch.api.datasets import inspect_dataset as inspect_dataset
    from treesearch.api.deletion import delete as delete
    from treesearch.api.demonstration import demo as demo
    from treesearch.api.estimator import TreeClassifier as TreeClassifier
    from treesearch.api.evaluation import evaluate as evaluate
    from treesearch.api.housekeeping import clean as clean
    from treesearch.api.listing import list_workspace as list_workspace
    from treesearch.api.prediction import predict as predict
    from treesearch.api.repetition import repeat as repeat
    from treesearch.api.reports import report as report
    from treesearch.api.searches import search as search
    from treesearch.api.searches import status as status
    from treesearch.api.submission import submit as submit
    from treesearch.api.trial_listing import trials as trials
    from treesearch.data.dataset import open_dataset as open_dataset
    from treesearch.registry.exporting import export as export
    from treesearch.registry.promotion import promote as promote
    from treesearch.registry.promotion import rollback as rollback
    from treesearch.tracking.server import ui as ui

# Imported on first use: Ray, PyTorch and MLflow take seconds to load.
HOMES = {
    "import_dataset": "treesearch.api.datasets",
    "inspect_dataset": "treesearch.api.datasets",
    "open_dataset": "treesearch.data.dataset",
    "search": "treesearch.api.searches",
    "status": "treesearch.api.searches",
    "submit": "treesearch.api.submission",
    "trials": "treesearch.api.trial_listing",
    "repeat": "treesearch.api.repetition",
    "clean": "treesearch.api.housekeeping",
    "list_workspace": "treesearch.api.listing",
    "follow": "treesearch.api.control",
    "stop": "treesearch.api.control",
    "delete": "treesearch.api.deletion",
    "export": "treesearch.registry.exporting",
    "demo": "treesearch.api.demonstration",
    "report": "treesearch.api.reports",
    "compare": "treesearch.api.comparison",
    "ui": "treesearch.tracking.server",
    "promote": "treesearch.registry.promotion",
    "rollback": "treesearch.registry.promotion",
    "predict": "treesearch.api.prediction",
    "evaluate": "treesearch.api.evaluation",
    "TreeClassifier": "treesearch.api.estimator",
}


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"treesearch has no attribute {name!r}")
    return getattr(import_module(HOMES[name]), name)
