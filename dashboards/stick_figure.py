"""Lays any skeleton out as a stick figure from its bones alone, since a report shows no clip."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_HEAD = re.compile(r"head|neck|nose|eye|ear(?![a-z])|mouth|shoulder.?cent|spine.?shoulder", re.I)
_LEG = re.compile(r"hip|knee|ankle|foot|toe|heel|leg|thigh", re.I)
_LIMB_ROOT = re.compile(r"shoulder|hip", re.I)
_DOT = "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0"


@dataclass(frozen=True, slots=True)
class Body:
    joints: Sequence[str]
    bones: Sequence[tuple[int, int]]
    mirror: Sequence[tuple[int, int]]
    center: int


def joint_places(body: Body) -> np.ndarray:
    """(joints, 2). Each joint is a step from its parent, in a direction that its name suggests."""
    names, center, count = body.joints, body.center, len(body.joints)
    side = np.zeros(count)
    for left, right in body.mirror:
        side[left], side[right] = 1, -1
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for one, other in body.bones:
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
        steps = [_step(names[joint], names[parent], side[joint]) for joint in children]
        for joint, step in zip(children, _fanned_out(steps), strict=True):
            place = places[parent] + step
            while any(np.linalg.norm(place - other) < 0.2 for other in places.values()):
                place = place + np.array([0.25 * side[joint], 0.25])
            places[joint] = place
        waiting += children
    return np.stack([places[joint] for joint in range(count)])


def part_paths(body: Body, parts: Mapping[str, Sequence[int]]) -> dict[str, str]:
    """SVG paths within a square of 100: the bones that lead to each part's joints.

    A part lists its innermost joint first.
    """
    places = joint_places(body)
    centred = (places - (places.min(axis=0) + places.max(axis=0)) / 2) * [1, -1]
    size = max(np.ptp(places, axis=0).max(), 1)
    points = [f"{x:.0f} {y:.0f}" for x, y in 50 + 92 * centred / size]
    part_of = {joint: name for name, joints in parts.items() for joint in joints}
    entrances = {joints[0] for joints in parts.values()} - {body.center}
    paths = dict.fromkeys(parts, "") | {part_of[body.center]: f"M{points[body.center]}{_DOT}"}
    for one, other in body.bones:
        outer = one if one in entrances else other
        paths[part_of[outer]] += f"M{points[one]}L{points[other]}"
    return paths


def _fanned_out(steps: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Siblings that would go the same way, as fingers do, stand side by side."""
    for number, step in enumerate(steps):
        alike = [n for n, other in enumerate(steps) if (other == step).all()]
        across = np.array([-step[1], step[0]])
        yield step + 0.7 * across * (alike.index(number) - (len(alike) - 1) / 2)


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
