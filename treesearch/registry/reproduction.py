"""A few clips with what the search predicted for them, to check a packaged model against."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.data.dataset import Dataset
from treesearch.errors import UserError

_CLIPS = 64
_MOST_FRAMES = 20_000
# A GPU's arithmetic differs this little from a CPU's.
_TOLERANCE = 0.02
# It runs apart from treesearch, as a user's own program would.
_PROGRAM = """
import gc, json, os, sys
gc.disable()
import mlflow.pyfunc
import numpy as np
import torch

package, sample, answers, current_folder = json.load(sys.stdin)
sys.path.append(current_folder)  # A user's backbone may be there.
saved = np.load(sample)
clips = np.empty(len(saved["labels"]), object)
for number in range(len(clips)):
    clips[number] = saved[f"clip{number}"]
# Its warnings would take a scan of every installed package.
model = mlflow.pyfunc.load_model(package, suppress_warnings=True)
# Unchecked, since the search labelled even a clip that is unlike its training clips.
table = model.predict(clips, params={"check": False})
labels, confidence = table["label"].to_numpy(str), table["probability"].to_numpy(float)
np.savez(answers, labels=labels, confidence=confidence)
os._exit(0)  # Unloading the libraries takes half a second.
"""


def save_sample(
    path: Path,
    dataset: Dataset,
    rows: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
    main_person: str,
) -> None:
    """Keep some of the dataset's `rows` with the predicted `labels`, which are class names."""

    def is_served_as_stored(clip: np.ndarray) -> bool:
        """A manifest may have put the people in another order than the model's own cleaning."""
        return np.array_equal(clean_clip(clip, dataset.layout, main_person), clip, equal_nan=True)

    spread = np.arange(0, len(rows), -(-len(rows) // _CLIPS))
    kept = spread[: 1 + int((np.cumsum(dataset.frames[rows[spread]])[1:] <= _MOST_FRAMES).sum())]
    stored = {place: dataset.keypoints(dataset.clips[rows[place]]) for place in kept}
    kept = np.array([place for place, clip in stored.items() if is_served_as_stored(clip)], int)
    clips = {f"clip{number}": stored[place] for number, place in enumerate(kept)}
    np.savez(path, allow_pickle=False, labels=labels[kept], confidence=confidence[kept], **clips)


class Reproduction:
    """A new process, which loads its libraries while the package is still being written."""

    def __init__(self) -> None:
        # Importing it would load PyTorch, and no backbone is trusted here until it is imported.
        backbones = sys.modules.get("trainables.backbones.custom")
        self._scratch = tempfile.TemporaryDirectory()
        self._process = subprocess.Popen(
            [sys.executable, "-B", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=self._scratch.name,
            env=os.environ | (backbones.trust_for_subprocess() if backbones else {}),
        )

    def check(self, package: Path, sample: Path) -> None:
        """Refuse the package unless it loads, and predicts as the search did."""
        answers = Path(self._scratch.name) / "answers.npz"
        paths = json.dumps(list(map(str, (package, sample, answers, Path.cwd()))))
        output, _ = self._process.communicate(paths)
        if self._process.returncode:
            cause = output.strip().rpartition("\n")[2]
            raise UserError(f"The model does not load, so nothing was registered. {cause}")
        _check_same(sample, answers)

    def close(self) -> None:
        with self._scratch, self._process:
            self._process.kill()


def _check_same(sample: Path, answers: Path) -> None:
    with np.load(sample) as recorded, np.load(answers) as found:
        close = np.abs(recorded["confidence"] - found["confidence"]) <= _TOLERANCE
        near_tie = recorded["confidence"] <= 0.5 + _TOLERANCE
        same = close & ((recorded["labels"] == found["labels"]) | near_tie)
    if not same.all():
        raise UserError(
            f"The reloaded model differs from the search's own predictions on {(~same).sum()} of "
            f"{len(same)} clips, so nothing was registered. Its files may be damaged."
        )
