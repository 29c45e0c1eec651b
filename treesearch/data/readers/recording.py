"""The content of one pose file, and how it is matched with a layout."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treesearch.data import limits
from treesearch.data.layout import Layout
from treesearch.data.layouts import AXES, mismatch
from treesearch.data.readers.request import Request
from treesearch.data.skeletons import BUILT_IN
from treesearch.errors import UserError

_SAMPLED_FRAMES = 200


@dataclass(frozen=True, slots=True, eq=False)
class Recording:
    bodies: np.ndarray
    """(frames, bodies, joints, axes), not yet cleaned."""
    first_frame: int = 0
    skeleton: Layout | None = None
    """The joints, if the file or its format tells them."""
    axes: tuple[str, ...] | None = None
    """Likewise the axes."""

    @classmethod
    def from_detections(
        cls,
        frames: Sequence[int],
        poses: np.ndarray,
        ids: Sequence[Hashable] | None = None,
        skeleton: Layout | None = None,
        axes: tuple[str, ...] | None = None,
    ) -> "Recording":
        """Place (detections, joints, axes) by frame number. A frame that is left out is empty."""
        if not len(frames):
            raise UserError("Nobody is in any frame.")
        first, length = min(frames), max(frames) - min(frames) + 1
        slots = _slots(frames, ids)
        limits.check_recording(length, max(slots) + 1, poses[0].size)
        bodies = np.full((length, max(slots) + 1, *poses.shape[1:]), np.nan, np.float32)
        with np.errstate(over="ignore"):
            bodies[[frame - first for frame in frames], slots] = poses
        return cls(bodies, first, skeleton, axes)

    def layout_for(self, request: Request) -> Layout:
        """The layout to import with, when this is the source's first recording."""
        layout = request.layout or self.skeleton
        if layout is None:
            raise UserError(
                f"The data has {self._joints()} and does not name them. Give --layout, with a "
                f"YAML file or one of {', '.join(BUILT_IN)}."
            )
        if request.layout and not request.axes_from_data:
            return layout
        if self.axes:
            return replace(layout, axes=self.axes)
        by_count = {2: AXES["xy"], 4: AXES["xyzc"]}
        return replace(layout, axes=by_count.get(self.bodies.shape[3], layout.axes))

    def fitted(self, layout: Layout) -> np.ndarray:
        """The bodies with the layout's axes, or an error that names both layouts."""
        own = self.skeleton
        # A user's own names for the joints cannot be checked; another built-in order can.
        known = any(layout.joints == other.joints for other in BUILT_IN.values())
        if (
            self.bodies.shape[2] != len(layout.joints)
            or (own and known and own.joints != layout.joints)
            or (self.axes and not set(layout.axes) <= set(self.axes))
        ):
            found = replace(own, axes=self.axes or own.axes) if own else self._joints()
            raise mismatch(found, layout)
        if self.axes is None and (known or "z" in layout.axes):
            self._check_third_axis(layout)
        if self.axes in (None, layout.axes):
            return self.bodies
        bodies = self.bodies
        if "confidence" in self.axes and "confidence" not in layout.axes:
            bodies = np.where(bodies[..., -1:] > 0, bodies, np.nan)
        return bodies[..., [self.axes.index(axis) for axis in layout.axes]]

    def _joints(self) -> str:
        count = self.bodies.shape[2]
        alike = " or ".join(name for name, own in BUILT_IN.items() if len(own.joints) == count)
        values = ", ".join(self.axes) if self.axes else f"{self.bodies.shape[3]} values each"
        return f"{count} joints ({values}{f'; like {alike}' if alike else ''})"

    def _check_third_axis(self, layout: Layout) -> None:
        """Refuse a bare array whose third axis is plainly not what the layout says."""
        if self.bodies.shape[3] != 3 or len(layout.axes) != 3:
            return
        step = len(self.bodies) // _SAMPLED_FRAMES + 1
        points = np.array(self.bodies[::step], np.float64).reshape(-1, 3)
        points = points[np.isfinite(points).all(axis=1) & (points[:, 2] != 0)]
        if not len(points):
            return
        third = points[:, 2]
        if "z" in layout.axes:
            if third.min() > 0 and third.max() <= 1 and np.abs(points[:, :2]).mean() > 20:
                raise mismatch(f"{self._joints()} with x, y in pixels and a confidence", layout)
        elif (((third < 0) & (third != -1)) | (third > 1.5)).mean() > 0.2:
            raise mismatch(
                f"{self._joints()} with a third value that is no confidence from 0 to 1 (for "
                "depth, add :xyz to a built-in layout's name)",
                layout,
            )


def _slots(frames: Sequence[int], ids: Sequence[Hashable] | None) -> list[int]:
    """A slot for each tracking id, or else for each place in a frame's list."""
    if ids is not None:
        slot_of = {name: slot for slot, name in enumerate(dict.fromkeys(ids))}
        if len(slot_of) <= 8 and len(set(zip(frames, ids, strict=True))) == len(ids):
            return [slot_of[name] for name in ids]
    listed: dict[int, int] = {}
    slots = []
    for frame in frames:
        slots.append(listed.get(frame, 0))
        listed[frame] = slots[-1] + 1
    return slots
