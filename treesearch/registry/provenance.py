"""Which clips a model trained on. The model does not know: only its search's workspace does."""

from filecmp import cmpfiles
from pathlib import Path

import numpy as np

from treesearch.data.dataset import Dataset, open_dataset
from treesearch.data.protocols import split
from treesearch.errors import UserError
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder, all_searches


def training_clips(
    model: Path, classes: tuple[str, ...], workspace: Workspace
) -> tuple[Dataset, np.ndarray] | None:
    """The dataset and rows behind the model in the folder `model`, if they are still here."""
    for folder in all_searches(workspace):
        try:
            if _made(folder, model, classes) and (found := _training_rows(folder)):
                return found
        except UserError:  # The search is unfinished or damaged, or its dataset is gone.
            continue
    return None


def _made(folder: SearchFolder, model: Path, classes: tuple[str, ...]) -> bool:
    if set(folder.read().classes) != set(classes):
        return False
    folder.finished()
    names = [path.name for path in model.iterdir() if path.is_file()]
    owned = folder.path.glob("result-*/model")
    return any(cmpfiles(own, model, names, shallow=False)[0] == names for own in owned)


def _training_rows(folder: SearchFolder) -> tuple[Dataset, np.ndarray] | None:
    record = folder.read()
    dataset = open_dataset(record.dataset, folder.workspace)
    if dataset.fingerprint != record.fingerprint:
        return None
    if record.spec.get("task") == "study":
        return dataset, np.flatnonzero(dataset.labels >= 0)
    folds = split(dataset, record.protocol).folds
    parts = [part for fold in folds for part in (fold.train, fold.val)]
    if len(folds) > 1 or record.spec.get("final_fit"):
        parts += [fold.test for fold in folds]
    rows = np.unique(np.concatenate(parts))
    return dataset, rows[np.isin(np.array(dataset.classes)[dataset.labels[rows]], record.classes)]
