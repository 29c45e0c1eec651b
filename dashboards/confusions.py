"""Which classes are taken for which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Confusions:
    counts: np.ndarray
    """[true, predicted]"""

    @classmethod
    def of(cls, labels: np.ndarray, predicted: np.ndarray, classes: int) -> Confusions:
        counts = np.bincount(labels * classes + predicted, minlength=classes**2)
        return cls(counts.reshape(classes, classes))

    def clips(self, label: int) -> int:
        return int(self.counts[label].sum())

    def recall(self, label: int) -> float | None:
        return self.counts[label, label] / self.clips(label) if self.clips(label) else None

    def row(self, label: int, columns: Sequence[int]) -> list[int]:
        """The class's clips that went to each of `columns`, and then to any other class."""
        counts = self.counts[label, columns].tolist()
        return [*counts, self.clips(label) - sum(counts)]

    def commonest(self, names: Sequence[str]) -> list[list[object]]:
        """Every pair, under a row of headings."""
        pairs = [(t, p) for t, p in np.argwhere(self.counts).tolist() if t != p]
        pairs.sort(key=lambda pair: -self.counts[pair])
        rows = [[names[t], names[p], self.counts[t, p]] for t, p in pairs]
        return [["True", "Predicted", "Clips"], *rows] if rows else []
