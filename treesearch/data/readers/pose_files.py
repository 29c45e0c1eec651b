"""Opening a pose file, or a folder of frames, by its kind."""

from pathlib import Path

import numpy as np

from treesearch.data.cleaning import with_people_axis
from treesearch.data.layout import Layout
from treesearch.data.readers.recording import Recording
from treesearch.errors import UserError

SUFFIXES = (".npy",)


def open_recording(path: Path, layout: Layout | None) -> Recording:
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    return Recording(with_people_axis(map_array(path)))


def map_array(path: Path) -> np.ndarray:
    """Map a .npy file into memory, so that a scene costs only its own frames."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError) as error:
        raise UserError(f"{path} is not a whole .npy file of numbers ({error}).") from error
