"""What the toolkits' packed files share: padding, numbered labels and arrays too large to load."""

import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from search_spaces.user_input import check_count
from treesearch.data import limits
from treesearch.data.clips import DAMAGED_ARRAY
from treesearch.errors import UserError


def occupied_frames(bodies: np.ndarray) -> np.ndarray:
    """Drop padding and other frames without a body, as NTU's usual preprocessing does."""
    return bodies[(np.abs(bodies) > 0).any(axis=(1, 2, 3))]


def label_text(label: Any) -> str:
    """A label as a toolkit stored it. None and negative numbers mean that there is none."""
    if isinstance(label, bool | int | float):
        return str(int(label)) if label >= 0 and math.isfinite(label) else ""
    if isinstance(label, list | tuple) and len(label) == 1:
        return label_text(label[0])
    if label is None or isinstance(label, str):
        return (label or "").strip()
    raise UserError("A clip has several labels. Give each clip one number or name.")


def array_header(file: IO[bytes], name: str) -> tuple[tuple[int, ...], np.dtype]:
    """Read the start of a .npy stream, and leave it at the first row."""
    try:
        major, _ = np.lib.format.read_magic(file)
        if major == 1:
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
    except DAMAGED_ARRAY as error:
        raise UserError(f"{name} is not a NumPy array ({error}).") from error
    if dtype.kind not in "fiub" or not shape:
        raise UserError(f"{name} must be an array of numbers, one row for each clip.")
    if fortran_order and len(shape) > 1:
        raise UserError(f"{name} is in Fortran order. Save numpy.ascontiguousarray(...) of it.")
    check_count(shape[0], limits.CLIPS, f"clips in {name}", "Import a part of them.")
    check_count(math.prod(shape[1:]), limits.VALUES, f"values a clip in {name}", "Cut them.")
    return shape, dtype


def array_rows(file: IO[bytes], name: str) -> Iterator[np.ndarray]:
    """The rows of a .npy stream, one at a time. A memory map would keep all of them resident."""
    shape, dtype = array_header(file, name)
    size = math.prod(shape[1:]) * dtype.itemsize
    for _ in range(shape[0]):
        if len(row := file.read(size)) < size:
            raise UserError(f"{name} is cut short. Copy or make it again.")
        yield np.frombuffer(row, dtype).reshape(shape[1:])
