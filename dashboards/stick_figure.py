"""Lays any skeleton out as a stick figure from its bones alone, since a report shows no clip."""

import re
from collections.abc import Sequence

import numpy as np

_HEAD = re.compile(r"head|neck|nose|eye|ear(?![a-z])|mouth|shoulder.?cent|spine.?shoulder", re.I)
_LEG = re.compile(r"hip|knee|ankle|foot|toe|heel|leg|thigh", re.I)
_LIMB_ROOT = re.compile(r"shoulder|hip", re.I)


def joint_places(
    count: int,
    bones: Sequence[tuple[int, int]],
    mirror: Sequence[tuple[int, int]],
    center: int,
    names: Sequence[str],
) -> np.ndarray:
    """(joints, 2). Each joint is a step from its parent, in a direction that its name suggests."""
    side = np.zeros(count)
    for left, right in mirror:
        side[left], side[right] = 1, -1
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for one, other in bones:
        neighbours[one].append(other)
        neighbours[other].append(one)
    places = {center: np.zeros(2)}
    waiting = [center]
    while len(places) < count:
        if waiting:
            parent = waiting.pop(0)
            children = [joint for joint in neighbours[parent] if joint not in places]
        else:  # A part that no bone joins to the rest.
            parent, children = center, [next(j for j in range(count) if j not in places)]
        for joint in children:
            place = places[parent] + _step(names[joint], names[parent], side[joint])
            while any(np.linalg.norm(place - other) < 0.2 for other in places.values()):
                place = place + np.array([0.25 * side[joint], 0.25])
            places[joint] = place
        waiting += children
    return np.stack([places[joint] for joint in range(count)])


def _step(name: str, parent: str, side: float) -> np.ndarray:
    if _HEAD.search(name):
        return np.array([0.3 * side, 0.3 if side else 0.9])
    if not side:
        return np.array([0, -0.9])
    if _LEG.search(name):
        from_shoulder = "shoulder" in parent.lower()
        return np.array([0, -2.0] if from_shoulder else [0.4 * side, -0.9])
    if _LIMB_ROOT.search(name):
        return np.array([0.8 * side, 0.7 if "torso" in parent.lower() else -0.3])
    return np.array([0.6 * side, -0.5])
