"""Which bodies in a recording are its one or two people. Bundled into registered models.

Arrays are (frames, slots, joints, axes), with NaN on every axis of a joint that was not seen.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from treesearch.data.cleaning.tracks import follow_crowd, untangle_pair
from treesearch.data.layout import Layout
from treesearch.errors import UserError

MAIN_PERSON = "main_person"
"""The manifest's column that tells who goes first, by one of `POSITIONS`."""
POSITIONS = ("first", "second", "left", "right", "taller", "shorter")

# A body seen this briefly beside a lasting one is a false detection. Keyed by dimensions.
_FLICKER_FRAMES = {2: 3, 3: 11}
_FLICKER_SHARE = 0.25
# NTU's usual preprocessing drops a body that is this wide for its height in this share of frames.
_SQUAT_RATIO = 0.8
_SQUAT_SHARE = 0.7
# Motion as a share of body size. Depth cameras jitter far more than 2D pose estimators.
_STILL = {2: 0.02, 3: 0.1}
_FROZEN = 0.004
_FRAMES_TO_JUDGE = 4
_BELOW_NECK = re.compile("shoulder|hip|knee|leg", re.IGNORECASE)
_FINGER = re.compile("thumb|index|finger", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Figure:
    frames: int
    prominence: float
    furniture: bool


def presence(bodies: np.ndarray) -> np.ndarray:
    """(frames, slots): whether any joint of the body was seen."""
    return ~np.isnan(bodies[..., 0]).all(axis=2)


def choose_people(bodies: np.ndarray, layout: Layout, main: str = "") -> np.ndarray:
    """Keep at most two people, each in one slot throughout.

    The first is the one at the position `main`, or else the more prominent.
    """
    if main in ("first", "second"):
        return _as_listed(bodies, main)
    people = _by_prominence(bodies, layout)
    if not main or people.shape[1] == 1:
        return people
    points = people[..., : layout.dimensions].swapaxes(0, 1)
    if main in ("taller", "shorter"):
        starts, ends = np.array(layout.bones, int).reshape(-1, 2).T
        bones = points[:, :, starts] - points[:, :, ends]
        points = np.linalg.norm(bones, axis=-1, keepdims=True)
    one, other = (np.nanmean(person[..., 0]) for person in points)
    return people if (one < other) == (main in ("left", "shorter")) else people[:, ::-1]


def _as_listed(bodies: np.ndarray, main: str) -> np.ndarray:
    """The file's order is trusted, so nobody is followed from slot to slot."""
    slot, seen = POSITIONS.index(main), np.flatnonzero(presence(bodies).any(axis=0)).tolist()
    if slot not in seen:
        raise UserError(f"{MAIN_PERSON} is {main}, and no {main} person is in any frame.")
    if len(seen) > 2:
        raise UserError(
            f"{MAIN_PERSON} is {main}, among {len(seen)} bodies. Give left, right, taller or "
            "shorter."
        )
    return bodies[:, [slot, *(other for other in seen if other != slot)]]


def _by_prominence(bodies: np.ndarray, layout: Layout) -> np.ndarray:
    if bodies.shape[1] == 1:
        return bodies
    bodies = _without_repeats(bodies)
    if bodies.shape[1] > 2 and presence(bodies).sum(axis=1).max() > 1:
        bodies = _two_of_a_crowd(bodies, layout)
    present = presence(bodies)
    if present.sum(axis=1).max() == 1:
        return bodies[np.arange(len(bodies)), present.argmax(axis=1)][:, None]
    pair = untangle_pair(bodies, present, layout)
    present = presence(pair)
    figures = [_figure(pair[present[:, slot], slot], layout) for slot in (0, 1)]
    longest = max(figure.frames for figure in figures)
    brief = min(_FLICKER_FRAMES[layout.dimensions], _FLICKER_SHARE * longest)
    brief *= not _is_hand(layout)
    return pair[:, _ranked(figures, [slot for slot in (0, 1) if figures[slot].frames > brief])]


def _without_repeats(bodies: np.ndarray) -> np.ndarray:
    """Blank a body that repeats another, as in CTR-GCN's one-person NTU-120 clips."""
    bodies = bodies[:, presence(bodies).any(axis=0)]
    bits = bodies.view(np.uint32)
    for first, second in combinations(range(bodies.shape[1]), 2):
        bodies[(bits[:, first] == bits[:, second]).all(axis=(1, 2)), second] = np.nan
    return bodies


def _two_of_a_crowd(bodies: np.ndarray, layout: Layout) -> np.ndarray:
    """Fill two slots with whole tracks, the most prominent first."""
    tracks = follow_crowd(bodies, presence(bodies), layout)
    figures = [_figure(bodies[frames, slots], layout) for frames, slots in tracks]
    pair = np.full((len(bodies), 2, *bodies.shape[2:]), np.nan, np.float32)
    taken = np.zeros((len(bodies), 2), bool)
    for index in _ranked(figures, list(range(len(figures)))):
        frames, slots = tracks[index]
        if taken[frames].all(axis=1).any():
            continue
        preferred = int(taken[frames, 0].any())
        places = np.where(taken[frames, preferred], 1 - preferred, preferred)
        pair[frames, places] = bodies[frames, slots]
        taken[frames, places] = True
    return pair


def _ranked(figures: list[_Figure], among: list[int]) -> list[int]:
    """Those that are not furniture, unless all are, the most prominent first."""
    kept = [i for i in among if not figures[i].furniture] or among
    # The file's order decides a tie, which rounding errors must not break.
    return sorted(kept, key=lambda i: -figures[i].prominence * (1 - 1e-5 * i))


def _figure(poses: np.ndarray, layout: Layout) -> _Figure:
    """Measure one body over the frames that it is in: (frames, joints, axes)."""
    points = np.ascontiguousarray(poses[..., : layout.dimensions].transpose(2, 1, 0))
    seen = ~np.isnan(points[0])
    counts = np.maximum(seen.sum(axis=1), 1)[:, None]
    filled = np.where(seen, points, 0)
    deviations = (filled - filled.sum(axis=2, keepdims=True) / counts) * seen
    motion = float(np.sqrt(np.square(deviations).sum() / seen.sum()))
    extents = np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)
    size = float(extents.max(axis=0).mean())
    # Being there counts for more than moving, or every passer-by would displace a listener.
    activity = motion * size / (motion + size) if motion else 0
    prominence = len(poses) ** 2 * (activity + size / 1000) ** 0.5

    width, height = extents[0], extents["xyz".index(layout.up[-1])]
    # Somebody seen from the waist up is wide too, so only whole bodies count.
    squat = (width > _SQUAT_RATIO * height) & (seen.mean(axis=0) > 0.8)
    furniture = (
        len(poses) >= _FRAMES_TO_JUDGE
        and not _is_hand(layout)
        and bool(squat.mean() >= _SQUAT_SHARE)
        and (
            motion < _FROZEN * size
            or (
                motion < _STILL[layout.dimensions] * size
                and not _is_lying(points[0], width, layout)
            )
        )
    )
    return _Figure(len(poses), prominence, furniture)


@lru_cache(maxsize=16)
def _is_hand(layout: Layout) -> bool:
    """A hand may be wide, still or seen only briefly, and is a hand all the same."""
    names = " ".join(layout.joints)
    return bool(_FINGER.search(names)) and not _BELOW_NECK.search(names)


def _is_lying(x: np.ndarray, width: np.ndarray, layout: Layout) -> bool:
    """Whether a body is wide from head to foot, as opposed to from left to right."""
    if not layout.mirror:
        return False
    left, right = np.array(layout.mirror).T
    return bool(np.nan_to_num(np.abs(x[left] - x[right])).mean() < 0.15 * width.mean())
