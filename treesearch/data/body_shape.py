"""What poses tell of their skeleton: the order of the joints, and which way is up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

from treesearch.data.joint_names import joint_key
from treesearch.data.layout import Layout
from treesearch.data.skeletons import BUILT_IN

_FRAMES_TO_JUDGE = 24
# Real bodies score 1.1 to 1.6 under their own layout, and 2.5 or more with shuffled joints.
_FITS = 1.75
_CLEAR_LEAD = 0.2
_SHUFFLED = 2.4
_LOPSIDED = 0.4
_RIGID = 0.4
_SIDES, _OTHER_SIDE = re.compile("^(left|right)"), {"left": "right", "right": "left"}
_UPPER, _LOWER = re.compile("shoulder|head|neck"), re.compile("hip|pelvis|knee")


@dataclass(frozen=True, slots=True)
class Shape:
    """The distances between all joints of one body: (joints, joints), NaN where never seen."""

    mean: np.ndarray
    spread: np.ndarray
    tree: tuple[np.ndarray, np.ndarray]
    """The best bones that any layout could give it: short ones that keep their length."""
    points: np.ndarray

    @classmethod
    def of(cls, bodies: np.ndarray, dimensions: int) -> "Shape | None":
        """Of the body that is seen most. None if too little of it is."""
        points = np.array(bodies[:: len(bodies) // _FRAMES_TO_JUDGE + 1, ..., :dimensions], float)
        seen = np.isfinite(points).all(axis=-1) & (points != 0).any(axis=-1)
        if not seen.any():
            return None
        person = seen.sum(axis=(0, 2)).argmax()
        points, seen = np.where(seen[..., None], points, np.nan)[:, person], seen[:, person]
        if seen.any(axis=0).mean() < 0.5:
            return None
        distances = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)
        with np.errstate(invalid="ignore"):
            counts = (distances >= 0).sum(axis=0)
            mean = np.nansum(distances, axis=0) / counts
            spread = np.sqrt(np.nansum(np.square(distances - mean), axis=0) / counts)
        if not (size := np.nanmean(mean)):
            return None
        tree = minimum_spanning_tree(np.nan_to_num((mean + 2 * spread) / size + 1e-6)).nonzero()
        return cls(mean / size, spread / size, tree, points)

    def misfit(self, layout: Layout) -> float:
        """How much longer and slacker the layout's bones are than the best, plus its asymmetry."""
        costs = self.mean + 2 * self.spread
        own = costs[tuple(np.array(layout.bones).T)]
        stretch = (
            np.nansum(own) / max(np.isfinite(own).sum(), 1) / (costs[self.tree].mean() + 1e-9)
        )
        return float(stretch) + self.asymmetry(layout)

    def asymmetry(self, layout: Layout) -> float:
        other = np.arange(len(self.mean))
        for left, right in layout.mirror:
            other[left], other[right] = right, left
        return float(np.nanmean(np.abs(self.mean - self.mean[other][:, other])))

    @property
    def is_jointed(self) -> bool:
        """Whether it moves as bodies do, with some pairs of joints far more rigid than most."""
        bones, usual = self.spread[self.tree], np.nanmedian(self.spread)
        rigid = bones.mean() < _RIGID * np.nanmean(self.spread)
        # By the medians too, or still points of which one moves would pass.
        return bool(rigid and usual > 0.005 and np.median(bones) < 0.75 * usual)


def rivals(layout: Layout) -> list[Layout]:
    """The built-in layouts that could be taken for this one, if it is built in."""
    alike = [other for other in BUILT_IN.values() if len(other.joints) == len(layout.joints)]
    others = [other for other in alike if other.joints != layout.joints]
    return others if len(others) < len(alike) else []


def best_fit(shapes: Sequence[Shape], layouts: Sequence[Layout]) -> Layout | None:
    best = (
        min(layouts, key=lambda layout: _misfit(shapes, layout), default=None) if shapes else None
    )
    return best if best and _misfit(shapes, best) < _FITS else None


def better_layout(shapes: Sequence[Shape], layout: Layout) -> Layout | None:
    """Another built-in layout that clearly fits these bodies better."""
    best = best_fit(shapes, rivals(layout))
    return best if best and _misfit(shapes, best) + _CLEAR_LEAD < _misfit(shapes, layout) else None


def is_shuffled(shapes: Sequence[Shape], layout: Layout) -> bool:
    return bool(
        shapes
        and _misfit(shapes, layout) > _SHUFFLED
        and np.median([shape.asymmetry(layout) for shape in shapes]) > _LOPSIDED
    )


def upright(shapes: Sequence[Shape], layout: Layout) -> Layout:
    """The layout with another `up`, if the trunks of all these bodies point that way."""
    upper, lower = (
        [joint for joint, name in enumerate(layout.joints) if part.search(name.lower())]
        for part in (_UPPER, _LOWER)
    )
    ups = set()
    for shape in shapes:
        trunks = shape.points[:, upper, None] - shape.points[:, None, lower]
        trunk = np.nansum(trunks, axis=(0, 1, 2))
        axis = int(np.abs(trunk).argmax())
        ups.add("-" * bool(trunk[axis] < 0) + "xyz"[axis])
    return replace(layout, up=up) if len(ups) == 1 and "x" not in (up := ups.pop()) else layout


def sketched(names: Sequence[str], axes: tuple[str, ...], shape: Shape) -> Layout:
    """A layout for named joints that no built-in one describes.

    Its bones are those that built-in layouts have between these names, and else the best fitting.
    """
    keys = [joint_key(name) for name in names]
    usual = {
        frozenset(joint_key(layout.joints[joint]) for joint in bone)
        for layout in BUILT_IN.values()
        for bone in layout.bones
    }
    known = np.array([[{a, b} in usual for b in keys] for a in keys])
    side = np.array([key.startswith("left") - key.startswith("right") for key in keys])
    weights = np.where(known, 0.1, 1) * np.where(np.outer(side, side) < 0, 5, 1)
    tree = minimum_spanning_tree(np.nan_to_num(weights * (shape.mean + 2 * shape.spread + 1e-6)))
    other = [
        keys.index(twin) if (twin := _SIDES.sub(lambda m: _OTHER_SIDE[m[0]], key)) in keys else n
        for n, key in enumerate(keys)
    ]
    linked = (tree + tree.T).toarray() > 0
    linked |= linked[other][:, other]
    hops = shortest_path(linked, unweighted=True)
    remoteness = np.where(np.isfinite(hops), hops, len(names)).sum(axis=1)
    center = int((remoteness * (1 + np.abs(side))).argmin())
    linked[center, np.isinf(hops[center])] = True
    return Layout(
        name=f"named{len(names)}",
        joints=tuple(names),
        bones=tuple((a, b) for a, b in np.argwhere(np.triu(linked | linked.T)).tolist()),
        mirror=tuple((n, other[n]) for n in range(len(keys)) if side[n] > 0 and other[n] != n),
        center=center,
        up="y" if "z" in axes else "-y",
        axes=axes,
    )


def _misfit(shapes: Sequence[Shape], layout: Layout) -> float:
    return float(np.median([shape.misfit(layout) for shape in shapes]))
