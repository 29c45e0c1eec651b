"""Divides any skeleton into a few parts, such as limbs or fingers, by its bones alone."""

from collections import Counter

import numpy as np

from trainables.graph import hops_from_center, parents
from treesearch.data.layout import Layout
from treesearch.model.preprocessing import skeleton_of

_MOST_PARTS = 12


def body_parts(layout: Layout) -> dict[str, list[int]]:
    """The joints of each part, from the inside out, under a name made of its ends.

    A part is a chain of joints between forks. A lone joint joins the part that it hangs from, and
    while there are too many parts so do the outermost, as fingers join an arm.
    """
    skeleton = skeleton_of(layout, 1)
    parent, hops = parents(skeleton), hops_from_center(skeleton)
    outwards = np.argsort(hops, kind="stable")
    forks = np.bincount(parent, minlength=len(parent)) > 1
    starts = {joint for joint in outwards.tolist() if forks[parent[joint]]}

    def first_joints() -> list[int]:
        first_of = list(range(len(parent)))
        for joint in outwards:
            first_of[joint] = joint if joint in starts else first_of[parent[joint]]
        return first_of

    for joint in outwards[::-1]:
        if joint != layout.center and Counter(first_joints())[joint] == 1:
            starts.discard(joint)
    while len(starts) > _MOST_PARTS:
        outermost = max(hops[joint] for joint in starts)
        starts = {joint for joint in starts if hops[joint] < outermost}
    first_of = np.array(first_joints())
    parts = (outwards[first_of[outwards] == first].tolist() for first in np.unique(first_of))
    return {_name(layout, joints): joints for joints in parts}


def _name(layout: Layout, joints: list[int]) -> str:
    first, last = layout.joints[joints[0]], layout.joints[joints[-1]]
    return f"the centre ({first})" if joints[0] == layout.center else f"{first} to {last}"
