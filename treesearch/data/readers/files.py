"""The part that all formats with one file for each clip share."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from treesearch.data.clips import Clip, Skipped
from treesearch.data.layout import Layout
from treesearch.data.parallel import map_in_order


def load_each[Place](
    parse: Callable[[Place], np.ndarray], layout: Layout, jobs: list[tuple[Clip, Place]]
) -> Iterator[Clip | Skipped]:
    """Give each clip the keypoints that `parse` finds at its place."""
    return map_in_order(partial(_load, parse, layout), jobs)


def _load[Place](
    parse: Callable[[Place], np.ndarray], layout: Layout, job: tuple[Clip, Place]
) -> Clip | Skipped:
    clip, place = job
    return clip.loaded(partial(parse, place), layout)
