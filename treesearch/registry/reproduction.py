"""A few clips with what the search predicted for them, to check a packaged model against."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from treesearch.data.dataset import Dataset
from treesearch.errors import UserError

_CLIPS = 64
_MOST_FRAMES = 20_000
# A GPU's arithmetic differs this little from a CPU's.
_TOLERANCE = 0.02
# It runs apart from treesearch, as a user's own program would.
_PROGRAM = """
import sys
import mlflow.pyfunc
import numpy as np

package, sample, answers = sys.argv[1:]
saved = np.load(sample)
clips = np.empty(len(saved["labels"]), object)
for number in range(len(clips)):
    clips[number] = saved[f"clip{number}"]
# Unchecked, since the search labelled even a clip that is unlike its training clips.
table = mlflow.pyfunc.load_model(package).predict(clips, params={"check": False})
np.savez(answers, labels=table["label"].to_numpy(str), confidence=table["probability"].to_numpy())
"""


def save_sample(
    path: Path, dataset: Dataset, rows: np.ndarray, labels: np.ndarray, confidence: np.ndarray
) -> None:
    """Keep some of the dataset's `rows` with the predicted `labels`, which are class names."""
    spread = np.arange(0, len(rows), -(-len(rows) // _CLIPS))
    kept = spread[: 1 + int((np.cumsum(dataset.frames[rows[spread]])[1:] <= _MOST_FRAMES).sum())]
    clips = {f"clip{n}": dataset.keypoints(dataset.clips[row]) for n, row in enumerate(rows[kept])}
    np.savez(path, allow_pickle=False, labels=labels[kept], confidence=confidence[kept], **clips)


def check_reproduces(package: Path, sample: Path, scratch: Path) -> None:
    """Load the package in a new process, and refuse it unless it predicts as the search did."""
    answers = scratch / "answers.npz"
    command = [sys.executable, "-B", "-c", _PROGRAM, *map(str, (package, sample, answers))]
    run = subprocess.run(command, capture_output=True, text=True, cwd=scratch, check=False)
    if run.returncode:
        cause = run.stderr.strip().rpartition("\n")[2]
        raise UserError(f"The model does not load, so nothing was registered. {cause}")
    with np.load(sample) as recorded, np.load(answers) as found:
        close = np.abs(recorded["confidence"] - found["confidence"]) <= _TOLERANCE
        near_tie = recorded["confidence"] <= 0.5 + _TOLERANCE
        same = close & ((recorded["labels"] == found["labels"]) | near_tie)
    if not same.all():
        raise UserError(
            f"The reloaded model differs from the search's own predictions on {(~same).sum()} of "
            f"{len(same)} clips, so nothing was registered. Its files may be damaged."
        )
