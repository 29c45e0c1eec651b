"""From a scene of any length to windows that tell nothing of body size or camera position."""

import warnings
from itertools import combinations

import numpy as np
import torch
from torch.nn import functional

from trainables.graph import Skeleton, mirror_order
from treesearch.data.cleaning.people import presence
from treesearch.data.layout import Layout
from treesearch.model.preprocessing import STORED_FRAMES, prepare

# How far apart two people are put, in mean bone lengths.
_APART = 5.0
_MOST_BONES = 40


def window_count(frames: int, length: float) -> int:
    return max(1, round(frames / max(length, 1)))


def window_spans(clip: np.ndarray, length: float) -> list[slice]:
    """Equal parts of about `length` frames, in which the first person is mostly seen."""
    parts = np.array_split(np.arange(len(clip)), window_count(len(clip), length))
    spans = [slice(part[0], part[-1] + 1) for part in parts]
    shares = np.array([presence(clip[span])[:, 0].mean() for span in spans])
    return [span for span, seen in zip(spans, shares, strict=True) if seen >= shares.max() / 2]


def prepare_windows(
    clip: np.ndarray, spans: list[slice], layout: Layout, people: int
) -> np.ndarray:
    standard = (_standardized(clip[span], layout) for span in spans)
    return prepare(standard, len(spans), layout, people, STORED_FRAMES)


def bone_lengths(clip: np.ndarray, layout: Layout) -> np.ndarray:
    """(people, bones): each bone's median length, NaN if it was never seen."""
    starts, ends = np.array(layout.bones, int).reshape(-1, 2).T
    points = clip[:: len(clip) // 16 + 1, :, :, : layout.dimensions]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        bones = points[:, :, starts] - points[:, :, ends]
        return np.nanmedian(np.linalg.norm(bones, axis=-1), 0)


def kinematics(windows: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(windows, features) of the first person: the angles between bones, and their speeds.

    Each comes as the mean of left and right and as their difference without its sign. So
    neither size, proportions, heading nor handedness shows.
    """
    first = torch.from_numpy(windows[:, ::2, 0]).float()
    bones = torch.tensor(skeleton.bones)[_measured_bones(skeleton)]
    one, other = torch.triu_indices(len(bones), len(bones), 1)

    def statistics(points: torch.Tensor) -> torch.Tensor:
        directions = functional.normalize(
            points[:, :, bones[:, 0]] - points[:, :, bones[:, 1]], dim=-1, eps=1e-3
        )
        angles = (directions @ directions.mT)[:, :, one, other]
        speeds = directions.diff(dim=1).norm(dim=-1).mean(dim=1)
        return torch.cat([angles.mean(dim=1), angles.std(dim=1), (speeds + 1e-3).log()], dim=1)

    own, mirrored = statistics(first), statistics(first[:, :, mirror_order(skeleton)])
    return torch.cat([(own + mirrored) / 2, (own - mirrored).abs()], dim=1).numpy()


def kinematic_features(skeleton: Skeleton) -> list[tuple[str, tuple[int, ...]]]:
    """For each column of `kinematics`: what it measures, and of which of the skeleton's bones."""
    bones = _measured_bones(skeleton)
    measures: list[tuple[str, tuple[int, ...]]] = [
        *(("mean alignment", pair) for pair in combinations(bones, 2)),
        *(("variation in alignment", pair) for pair in combinations(bones, 2)),
        *(("turning speed", (bone,)) for bone in bones),
    ]
    return measures + [(f"left-right difference in {what}", of) for what, of in measures]


def _measured_bones(skeleton: Skeleton) -> list[int]:
    return list(range(0, len(skeleton.bones), -(-len(skeleton.bones) // _MOST_BONES)))


def _standardized(window: np.ndarray, layout: Layout) -> np.ndarray:
    """Each person at one size and in a fixed place. Scaled together, a child beside an adult
    would still give their size away."""
    points = window[..., : layout.dimensions]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        sizes = np.nanmean(bone_lengths(window, layout), axis=1)
        middles = np.nanmean(points, axis=(0, 2))
    sizes = np.where(sizes > 0, sizes, 1)
    places = np.nan_to_num(middles - middles[0])
    places[:, "xyz".index(layout.up[-1])] = 0
    places *= _APART / np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1e-9)
    return (points - middles[:, None]) / sizes[:, None, None] + places[:, None]
