"""Following bodies from frame to frame, by place and build. Bundled into registered models."""

import numpy as np

from treesearch.data.layout import Layout

_LOYALTY = 2.0
"""A body stays with its slot unless another match is this many times closer."""
_BUILD_WEIGHT = 4.0
_REACH = 0.15
"""In a crowd, the largest distance, in body sizes, at which a body continues a track."""
_REMEMBERED_TRACKS = 128


def untangle_pair(pair: np.ndarray, present: np.ndarray, layout: Layout) -> np.ndarray:
    """Swap two slots wherever needed for each to hold one person. Some frame must hold both.

    Each decision favours the order of the frame before, so a second pass changes nothing.
    """
    features = _features(pair, layout)
    first = int(present.all(axis=1).argmax())
    swapped = np.zeros(len(pair), bool)
    swapped[first:] = _swaps(features[first:], present[first:])
    if first:
        swapped[first::-1] = _swaps(features[first::-1], present[first::-1])
    return np.where(swapped[:, None, None, None], pair[:, ::-1], pair) if swapped.any() else pair


def follow_crowd(
    bodies: np.ndarray, present: np.ndarray, layout: Layout
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each track as its frames and the slot that it has in each of them."""
    tracks: list[list[tuple[int, int]]] = []
    latest: dict[int, np.ndarray] = {}
    for frame in np.flatnonzero(present.any(axis=1)).tolist():
        slots = np.flatnonzero(present[frame])
        poses = bodies[frame, slots]
        features = _features(poses, layout)
        matches: dict[int, int] = {}
        if latest:
            known = list(latest)
            distances = _distance(features[:, None], np.array(list(latest.values())))
            last_frames, last_slots = np.array([tracks[track][-1] for track in known]).T
            loyal = (slots[:, None] == last_slots) & (last_frames == frame - 1)
            points = poses[..., : layout.dimensions]
            sizes = (np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)).max(axis=1)
            allowed = distances <= _REACH * sizes[:, None]
            costs = np.where(loyal, distances / _LOYALTY, distances)
            for body, column in np.argwhere(allowed)[costs[allowed].argsort()].tolist():
                if body not in matches and known[column] not in matches.values():
                    matches[body] = known[column]
        for body, slot in enumerate(slots.tolist()):
            track = matches.get(body, len(tracks))
            if track == len(tracks):
                tracks.append([])
            tracks[track].append((frame, slot))
            latest.pop(track, None)
            latest[track] = features[body]
        while len(latest) > _REMEMBERED_TRACKS:
            del latest[next(iter(latest))]
    return [(steps[:, 0], steps[:, 1]) for steps in map(np.array, tracks)]


def _swaps(features: np.ndarray, present: np.ndarray) -> list[bool]:
    """For each frame, whether its slots are the other way round from the first frame's."""
    both = (present[:, 0] & present[:, 1]).tolist()
    # Distances are multiplied, so one person who plainly continues decides for both.
    straight = _distance(features[1:], features[:-1]).prod(axis=1)
    crossed = _distance(features[1:], features[:-1, ::-1]).prod(axis=1)
    crossings = (crossed * _LOYALTY**2 < straight).tolist()
    swaps = [False]
    last_seen = [(0, 0), (0, 1)]
    for frame, here in enumerate(present.tolist()[1:], start=1):
        swapped = swaps[-1]
        slots = [slot for slot in (0, 1) if here[slot]]
        if both[frame] and both[frame - 1]:
            swapped ^= crossings[frame - 1]
        elif slots:
            people = np.array([features[place] for place in last_seen])
            distances = _distance(features[frame, :, None], people).tolist()
            stay = change = 1.0
            for slot in slots:
                stay *= distances[slot][slot ^ swapped]
                change *= distances[slot][slot ^ swapped ^ 1] * _LOYALTY
            swapped ^= change < stay
        for slot in slots:
            last_seen[slot ^ swapped] = (frame, slot)
        swaps.append(swapped)
    return swaps


def _features(poses: np.ndarray, layout: Layout) -> np.ndarray:
    """Joint positions, bone lengths, and a corner that every body has whatever is missing."""
    points = np.ascontiguousarray(poses[..., : layout.dimensions].swapaxes(-1, -2))
    starts, ends = np.array(layout.bones, int).reshape(-1, 2).T
    lengths = np.sqrt(np.square(points[..., starts] - points[..., ends]).sum(axis=-2))
    positions = points.reshape(*points.shape[:-2], -1)
    corner = np.fmin.reduce(points, axis=-1)
    return np.concatenate([positions, _BUILD_WEIGHT * lengths, corner], axis=-1)


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The mean difference over the features that both bodies have. Never zero."""
    gaps = np.abs(a - b)
    shared = np.maximum((gaps >= 0).sum(axis=-1), 1)
    return np.fmax(gaps, 0).sum(axis=-1) / shared + 1e-9
