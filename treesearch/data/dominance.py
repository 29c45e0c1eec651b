"""A dataset seen as the paper's dominance task: which of two people acts on the other."""

import hashlib

import numpy as np
import pyarrow as pa

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.dataset import Dataset
from treesearch.errors import UserError


class DominanceView(Dataset):
    """The one who acts is stored first. Here a fixed half of the clips has them second."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset.path)
        usable = has_roles(dataset) & (dataset.people_per_clip == 2)
        if not usable.any():
            raise UserError(
                f"Dominance needs clips of two people, and a {MAIN_PERSON} column in the manifest "
                f"that names the one who acts. The dataset {dataset.name} has no such clip."
            )
        # NumPy keeps a bit generator's raw stream the same from version to version.
        swapped = np.random.PCG64(0).random_raw(len(dataset)).argsort() % 2
        self.classes = ("the first person acts", "the second person acts")
        self.labels = np.where(usable, swapped, -1)
        self.fingerprint = hashlib.sha256(f"{self.fingerprint} dominance".encode()).hexdigest()[
            :32
        ]

    def _array(self, row: int, cell: pa.BinaryScalar) -> np.ndarray:
        stored = super()._array(row, cell)
        return stored[:, ::-1].copy() if self.labels[row] == 1 else stored


def has_roles(dataset: Dataset) -> np.ndarray:
    """The clips whose first person the manifest has named."""
    return np.array([bool(cell) for cell in dataset.columns.get(MAIN_PERSON, [""] * len(dataset))])
