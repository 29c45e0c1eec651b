"""The layout of a source: the one asked for or the one its files tell, checked on its bodies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from treesearch.data.body_shape import (
    Shape,
    best_fit,
    better_layout,
    is_shuffled,
    rivals,
    sketched,
    upright,
)
from treesearch.data.cleaning.raw_clips import LayoutMismatch
from treesearch.data.layout import Layout
from treesearch.data.layouts import AXES
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import Request
from treesearch.data.skeletons import BUILT_IN, WITH_FACE
from treesearch.errors import UserError

SAMPLES = 5
"""How many recordings are enough to judge a source by."""


def source_layout(samples: Sequence[Recording], request: Request) -> tuple[Layout, list[str]]:
    """The layout to read a source with, and notes for the user."""
    if request.layout and request.for_model:
        return request.layout, []
    first = samples[0]
    layout = request.layout or _told(first)
    if not request.layout or request.axes_from_data:
        by_count = {2: AXES["xy"], 4: AXES["xyzc"]}
        axes = first.axes or by_count.get(first.bodies.shape[3], layout.axes)
        layout = replace(layout, axes=axes)
    shapes: list[Shape] = []
    for recording in samples:
        with suppress(LayoutMismatch):
            shapes += filter(None, [Shape.of(recording.fitted(layout), layout.dimensions)])
    built_in = any(layout.joints == other.joints for other in BUILT_IN.values())
    if built_in and not first.names_joints:
        if better := better_layout(shapes, layout):
            if request.layout:
                raise _other_order(layout, better)
            layout = replace(
                better, axes=layout.axes, up=better.up if "z" in layout.axes else "-y"
            )
        elif is_shuffled(shapes, layout):
            doubt = (
                f"The joints are not in the order of {layout.name}: its bones would stretch, and "
                "left and right would not match. List the joints in a YAML file for --layout."
            )
            if (
                request.labelled
                and request.layout
                and np.mean([shape.is_jointed for shape in shapes]) > 0.5
            ):
                raise LayoutMismatch(doubt)
            return layout, [doubt]
    # One clip of somebody lying down must not be stood up, and MediaPipe only guesses at depth.
    if request.labelled and request.up_from_data and not layout.name.startswith("mediapipe"):
        turned = upright(shapes, layout) if "z" in layout.axes else layout
        if turned.up != layout.up and best_fit(shapes, [layout]):
            return turned, [f"The bodies stand along {turned.up}, which is taken to point up."]
    return layout, []


def check_order(recording: Recording, bodies: np.ndarray, layout: Layout) -> None:
    """Refuse one recording whose joints are in the order of another layout."""
    if not recording.names_joints and rivals(layout):
        shape = Shape.of(bodies, layout.dimensions)
        if shape and (better := better_layout([shape], layout)):
            raise _other_order(layout, better)


def _told(recording: Recording) -> Layout:
    """The layout that a file tells by its joints' names, by their count or by their shape."""
    count, axes = recording.bodies.shape[2], recording.axes
    if count in WITH_FACE:
        return WITH_FACE[count][1]
    if recording.skeleton:
        return recording.skeleton
    shape = Shape.of(recording.bodies, 3 if axes and "z" in axes else 2)
    if shape and recording.names:
        return sketched(recording.names, axes or AXES["xyz"], shape)
    alike = [layout for layout in BUILT_IN.values() if len(layout.joints) == count]
    fitting = best_fit([shape], alike) if shape else None
    if fitting and axes:
        return fitting if "z" in axes else replace(fitting, up="-y")
    raise UserError(
        f"The data has {recording.described()} and does not name them. Give --layout"
        + (
            f" {fitting.name}, which fits their shape."
            if fitting
            else f", with a YAML file or one of {', '.join(BUILT_IN)}."
        )
    )


def _other_order(layout: Layout, better: Layout) -> LayoutMismatch:
    axes = ":xyz" if layout.dimensions > better.dimensions else ""
    return LayoutMismatch(
        f"The joints are in the order of {better.name}, not of {layout.name}, whose bones would "
        f"stretch. Give --layout {better.name}{axes}."
    )
