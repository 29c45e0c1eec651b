"""Arrays of poses, which name neither their joints nor their axes."""

from numpy.typing import ArrayLike

from treesearch.data.cleaning.raw_clips import with_people_axis
from treesearch.data.layout import Layout
from treesearch.data.readers.recording import Recording


def array_recording(keypoints: ArrayLike, layout: Layout | None) -> Recording:
    return Recording(with_people_axis(keypoints))
