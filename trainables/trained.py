"""A finished network: its weights, its scores and how it was trained, as one file."""

import io
import json
from dataclasses import asdict, dataclass

import numpy as np

from trainables.job import NETWORK_FORMAT, Groups
from trainables.pacing import Cuts
from trainables.scoring import Scores

_WEIGHTS = "weights/"


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """The state of a training after some of its steps."""

    progress: float
    steps: int
    seconds: float
    """Summed over the workers."""
    train_loss: float
    val_log_loss: float | None = None
    val_accuracy: float | None = None


@dataclass(frozen=True, kw_only=True)
class Trained:
    key: str
    """That of `job.with_cuts(cuts)`, which is the job's own unless a deadline shortened it."""
    groups: Groups
    curve: tuple[Report, ...]
    weights: dict[str, np.ndarray]
    scores: Scores
    """Of every clip in the job's `score` subset."""
    cuts: Cuts = ()

    @property
    def seconds(self) -> float:
        return self.curve[-1].seconds

    def weights_of(self, owner: str) -> dict[str, np.ndarray]:
        """Those of the `network`, or of the `pretext` heads of MS²L."""
        prefix = f"{owner}."
        return {n.removeprefix(prefix): w for n, w in self.weights.items() if n.startswith(prefix)}

    def to_bytes(self) -> bytes:
        header = {
            "format": NETWORK_FORMAT,
            "key": self.key,
            "groups": self.groups,
            "cuts": self.cuts,
            "curve": [asdict(report) for report in self.curve],
        }
        buffer = io.BytesIO()
        np.savez(
            buffer,
            allow_pickle=False,
            header=json.dumps(header),
            logits=self.scores.logits,
            features=self.scores.features,
            **{_WEIGHTS + name: array for name, array in self.weights.items()},
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Trained":
        """Raises `zipfile.BadZipFile` or `EOFError` for a damaged file."""
        arrays = np.load(io.BytesIO(data))
        header = json.loads(arrays["header"].item())
        return cls(
            key=header["key"],
            groups=tuple(map(tuple, header["groups"])),
            cuts=tuple(map(tuple, header.get("cuts", ()))),
            curve=tuple(Report(**report) for report in header["curve"]),
            weights={
                name.removeprefix(_WEIGHTS): arrays[name]
                for name in arrays
                if name.startswith(_WEIGHTS)
            },
            scores=Scores(arrays["logits"], arrays["features"]),
        )
