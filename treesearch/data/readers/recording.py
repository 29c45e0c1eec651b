"""The content of one pose file, and how it is matched with a layout."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treesearch.data import limits
from treesearch.data.joint_names import places
from treesearch.data.layout import Layout
from treesearch.data.layouts import mismatch
from treesearch.data.skeletons import BUILT_IN, HAND21, WITH_FACE
from treesearch.errors import UserError

_SAMPLED_FRAMES = 200
_HIGHEST_SCORE = 15
"""Some of the models in AlphaPose and MMPose score joints above 1."""


@dataclass(frozen=True, slots=True, eq=False)
class Recording:
    bodies: np.ndarray
    """(frames, bodies, joints, axes), not yet cleaned."""
    first_frame: int = 0
    skeleton: Layout | None = None
    """The joints, if the file or its format tells them."""
    axes: tuple[str, ...] | None = None
    """Likewise the axes."""
    guessed: bool = False
    """Set if only the number of joints speaks for `skeleton`."""
    names: tuple[str, ...] = ()
    """The joints' names, where they are those of no layout."""

    @property
    def names_joints(self) -> bool:
        return bool(self.names or (self.skeleton and not self.guessed))

    @classmethod
    def from_detections(
        cls,
        frames: Sequence[int],
        poses: np.ndarray,
        ids: Sequence[Hashable] | None = None,
        skeleton: Layout | None = None,
        axes: tuple[str, ...] | None = None,
        span: Sequence[int] = (),
    ) -> Recording:
        """Place (detections, joints, axes) by frame number. A frame that is left out is empty.

        `span` has more frame numbers that the recording is known to reach.
        """
        if not len(frames):
            raise UserError("Nobody is in any frame.")
        first = min(*frames, *span, frames[0])
        length = max(*frames, *span, frames[0]) - first + 1
        slots = _slots(frames, ids)
        limits.check_recording(length, max(slots) + 1, poses[0].size)
        bodies = np.full((length, max(slots) + 1, *poses.shape[1:]), np.nan, np.float32)
        with np.errstate(over="ignore"):
            bodies[[frame - first for frame in frames], slots] = poses
        return cls(bodies, first, skeleton, axes)

    def fitted(self, layout: Layout) -> np.ndarray:
        """The bodies with the layout's joints and axes, or an error that names both layouts."""
        bodies, count = self.bodies, self.bodies.shape[2]
        own = WITH_FACE[count][0] if count in WITH_FACE else self.skeleton
        # A user's own names for the joints cannot be checked; another built-in order can.
        known = next((other for other in BUILT_IN.values() if layout.joints == other.joints), None)
        differs = count != len(layout.joints)
        if own and known and own.joints != layout.joints:
            # A guess may be wrong about the order, but not about a picture or a depth camera.
            differs = differs or not self.guessed or own.up != known.up
        told = count > len(layout.joints) or not self.guessed
        if differs and own and told and places(layout).keys() <= places(own).keys():
            bodies, differs = bodies[:, :, [places(own)[key] for key in places(layout)]], False
        if differs or (self.axes and not set(layout.axes) <= set(self.axes)):
            found = replace(own, axes=self.axes or own.axes) if own else self.described()
            raise mismatch(found, layout)
        if self.axes is None and (known or "z" in layout.axes):
            self._check_third_axis(layout)
        if self.axes and "confidence" in self.axes:
            bodies = _scored(bodies)
        if self.axes in (None, layout.axes):
            return bodies
        if "confidence" in self.axes and "confidence" not in layout.axes:
            bodies = np.where(bodies[..., -1:] > 0, bodies, np.nan)
        return bodies[..., [self.axes.index(axis) for axis in layout.axes]]

    def described(self) -> str:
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
        pixels = np.abs(points[:, :2]).mean() > 20
        if "z" in layout.axes:
            if third.min() > 0 and third.max() <= 1 and pixels:
                raise mismatch(f"{self.described()} with x, y in pixels and a confidence", layout)
        elif (
            ((third < 0) & (third != -1)) | (third > (_HIGHEST_SCORE if pixels else 1.5))
        ).mean() > 0.2:
            raise mismatch(
                f"{self.described()} with a third value that is no confidence from 0 to 1 (for "
                "depth, add :xyz to a built-in layout's name)",
                layout,
            )


def _scored(bodies: np.ndarray) -> np.ndarray:
    """MediaPipe gives no hand a visibility, and scripts save that as 0 or as nothing."""
    unscored = ~(bodies[..., -1] > 0).any(axis=(0, 1))
    if unscored.sum() >= min(len(HAND21.joints), bodies.shape[2]):
        bodies = bodies.copy()
        bodies[:, :, unscored, -1] = 1
    return bodies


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
