"""What poses tell of their skeleton: the order of the joints, and which way is up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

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


@dataclass(frozen=True)
class Shape:
    """The distances between all joints of one body: (joints, joints), NaN where never seen."""

    mean: np.ndarray
    spread: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, bodies: np.ndarray, dimensions: int) -> Shape | None:
        """Of the body that is seen most. None if too little of it is."""
        points = np.array(bodies[:: len(bodies) // _FRAMES_TO_JUDGE + 1, ..., :dimensions], float)
        # The axes go first, because NumPy reduces slowly over a last axis of three.
        points = np.ascontiguousarray(points.transpose(3, 0, 1, 2))
        seen = np.isfinite(points).all(axis=0) & (points != 0).any(axis=0)
        if not seen.any():
            return None
        person = seen.sum(axis=(0, 2)).argmax()
        points, seen = np.where(seen, points, np.nan)[:, :, person], seen[:, person]
        if seen.any(axis=0).mean() < 0.5:
            return None
        gaps = points[..., None] - points[:, :, None]
        # Zero where either joint was not seen.
        squares = np.fmax(np.einsum("afjk,afjk->fjk", gaps, gaps), 0)
        with np.errstate(invalid="ignore"):
            counts = seen.T @ seen.astype(float)
            mean = np.sqrt(squares).sum(axis=0) / counts
            spread = np.sqrt(np.maximum(squares.sum(axis=0) / counts - mean**2, 0))
        if not (size := _known_mean(mean)):
            return None
        return cls(mean / size, spread / size, points.transpose(1, 2, 0))

    @cached_property
    def costs(self) -> np.ndarray:
        """How poor a bone each pair of joints would be. A good one is short and rigid."""
        return self.mean + 2 * self.spread

    @cached_property
    def tree(self) -> tuple[np.ndarray, np.ndarray]:
        """The best bones that any layout could give it."""
        from scipy.sparse.csgraph import minimum_spanning_tree  # Most predictions never need it.

        return minimum_spanning_tree(np.nan_to_num(self.costs + 1e-6)).nonzero()

    def misfit(self, layout: Layout) -> float:
        """How much longer and slacker the layout's bones are than the best, plus its asymmetry."""
        best = float(self.costs[self.tree].mean()) + 1e-9
        return self.bone_cost(layout) / best + self.asymmetry(layout)

    def bone_cost(self, layout: Layout) -> float:
        return _known_mean(self.costs[_indices(layout)[0]])

    def asymmetry(self, layout: Layout) -> float:
        return _known_mean(np.abs(self.mean - self.mean[_indices(layout)[1]]))

    def may_prefer(self, rival: Layout, layout: Layout) -> bool:
        """Whether the rival's misfit could be clearly less. This is far quicker than `misfit`."""
        return self.bone_cost(rival) < self.bone_cost(layout) or self.asymmetry(
            rival
        ) + _CLEAR_LEAD < self.asymmetry(layout)

    @property
    def is_jointed(self) -> bool:
        """Whether it moves as bodies do, with some pairs of joints far more rigid than most."""
        bones, usual = self.spread[self.tree], np.nanmedian(self.spread)
        rigid = bones.mean() < _RIGID * np.nanmean(self.spread)
        # By the medians too, or still points of which one moves would pass.
        return bool(rigid and usual > 0.005 and np.median(bones) < 0.75 * usual)


@lru_cache(maxsize=16)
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
    possible = [own for own in rivals(layout) if any(s.may_prefer(own, layout) for s in shapes)]
    best = best_fit(shapes, possible)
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
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

    keys = [joint_key(name) for name in names]
    usual = {
        frozenset(joint_key(layout.joints[joint]) for joint in bone)
        for layout in BUILT_IN.values()
        for bone in layout.bones
    }
    known = np.array([[{a, b} in usual for b in keys] for a in keys])
    side = np.array([key.startswith("left") - key.startswith("right") for key in keys])
    weights = np.where(known, 0.1, 1) * np.where(np.outer(side, side) < 0, 5, 1)
    tree = minimum_spanning_tree(np.nan_to_num(weights * (shape.costs + 1e-6)))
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


@lru_cache(maxsize=64)
def _indices(layout: Layout) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """Into a table of all pairs of joints: the bones, and the table's mirror image."""
    other = np.arange(len(layout.joints))
    for left, right in layout.mirror:
        other[left], other[right] = right, left
    return tuple(np.array(layout.bones).T), np.ix_(other, other)


def _known_mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.sum()) / max(len(known), 1)


def _misfit(shapes: Sequence[Shape], layout: Layout) -> float:
    return float(np.median([shape.misfit(layout) for shape in shapes]))
