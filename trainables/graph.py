"""The fixed joint graph: ST-GCN's three spatial partitions, for one person or two."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True, kw_only=True)
class Skeleton:
    """What a network must know of the bodies in a dataset. The y axis points up."""

    joints: int
    bones: tuple[tuple[int, int], ...]
    mirror: tuple[tuple[int, int], ...]
    """(left, right) pairs."""
    center: int
    dimensions: int
    people: int


def hops_from_center(skeleton: Skeleton) -> np.ndarray:
    """Bones between each joint and the centre; infinite where no bones lead there."""
    linked = _links(skeleton)
    hops = np.full(skeleton.joints, np.inf)
    hops[skeleton.center] = 0
    for _ in range(skeleton.joints):
        hops = np.minimum(hops, np.where(linked, hops + 1, np.inf).min(axis=1))
    return hops


def parents(skeleton: Skeleton) -> np.ndarray:
    """Each joint's neighbour towards the centre, or the centre itself if it has none."""
    hops = hops_from_center(skeleton)
    inward = _links(skeleton) & (hops[None, :] < hops[:, None])
    return np.where(inward.any(axis=1), inward.argmax(axis=1), skeleton.center)


def mirror_order(skeleton: Skeleton) -> np.ndarray:
    """The joint order with left and right exchanged."""
    order = np.arange(skeleton.joints)
    for left, right in skeleton.mirror:
        order[left], order[right] = right, left
    return order


def adjacency(skeleton: Skeleton, people: int) -> np.ndarray:
    """(3, nodes, nodes) weights indexed [partition, to, from]: root, centripetal, centrifugal.

    As in ST-GCN's code, and unlike equation 1, A + I is divided by degree once and then split.
    The blocks between people are zero: only the IAM's learned part fills them.
    """
    linked = _links(skeleton) | np.eye(skeleton.joints, dtype=bool)
    weights = linked / linked.sum(axis=1, keepdims=True)
    hops = hops_from_center(skeleton)
    source, target = hops[None, :], hops[:, None]
    partitions = (source == target, source < target, source > target)
    return np.stack([np.kron(np.eye(people), weights * part) for part in partitions])


def _links(skeleton: Skeleton) -> np.ndarray:
    linked = np.zeros((skeleton.joints, skeleton.joints), dtype=bool)
    for one, other in skeleton.bones:
        linked[one, other] = linked[other, one] = True
    return linked
