"""Opening a pose file, or a folder of frames, by its kind."""

from pathlib import Path

import numpy as np

from search_spaces.user_input import check_file
from treesearch.data import limits, tables
from treesearch.data.cleaning.raw_clips import with_people_axis
from treesearch.data.clips import DAMAGED_ARRAY
from treesearch.data.layout import Layout
from treesearch.data.readers.pose_json import read_json_file, read_json_folder
from treesearch.data.readers.pose_table import read_pose_table
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.skeleton_text import parse_skeleton
from treesearch.errors import UserError

SUFFIXES = (".npy", ".json", ".skeleton", *tables.SUFFIXES)


def open_recording(path: Path | Recording, layout: Layout | None) -> Recording:
    """`layout` only picks the columns of a table. See `Recording.fitted`."""
    if isinstance(path, Recording):
        return path
    suffix = path.suffix.lower()
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if path.is_dir():
        return read_json_folder(path)
    if suffix == ".npy":
        return Recording(with_people_axis(_mapped(path)))
    if suffix == ".json":
        return read_json_file(path)
    if suffix == ".skeleton":
        check_file(path, limits.TEXT_BYTES)
        return parse_skeleton(path.read_bytes())
    if suffix in (*tables.SUFFIXES, ".txt"):
        return read_pose_table(path, layout)
    raise UserError(f"{path} is no pose file. Give {', '.join(SUFFIXES)} or an OpenPose folder.")


def _mapped(path: Path) -> np.ndarray:
    """Map a .npy file into memory, so that a scene costs only its own frames."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except DAMAGED_ARRAY as error:
        raise UserError(f"{path} is not a whole .npy file of numbers ({error}).") from error
