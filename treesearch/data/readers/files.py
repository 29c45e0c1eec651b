"""The part that all formats with one file for each clip share."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from treesearch.data.clips import Clip, Skipped
from treesearch.data.layout import Layout
from treesearch.data.parallel import map_in_order


def load_each(
    parse: Callable[[Path], np.ndarray], layout: Layout, jobs: list[tuple[Clip, Path]]
) -> Iterator[Clip | Skipped]:
    return map_in_order(partial(_load, parse, layout), jobs)


def _load(
    parse: Callable[[Path], np.ndarray], layout: Layout, job: tuple[Clip, Path]
) -> Clip | Skipped:
    clip, path = job
    return clip.loaded(partial(parse, path), layout)
