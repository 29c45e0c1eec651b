"""One pass over a cohort's clips, for its windows and for what is measured on them."""

import warnings
from dataclasses import dataclass
from itertools import compress

import numpy as np

from search_spaces.spec import CohortSection
from treesearch.cohort.participants import Cohort
from treesearch.data.layout import Layout
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.windows import (
    bone_lengths,
    kinematics,
    prepare_windows,
    window_count,
    window_spans,
)

BODY_SIZE = ("total bone length", "body height")
"""In the source's units."""
POSE_QUALITY = ("joints missing, %", "bone jitter, %", "tracker confidence")

_SAMPLE_WINDOWS = 96
_JITTER_FRAMES = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Windows:
    clip_of: np.ndarray
    spans: np.ndarray
    """(windows, 2): the first frame within the clip, and the first frame after the window."""
    participant: np.ndarray
    """The prepared windows, with their first person alone."""
    kinematics: np.ndarray | None
    """(windows, features), if the study has that node."""
    body_size: np.ndarray
    pose_quality: np.ndarray
    """Both of the participant, for each clip."""
    sample: np.ndarray
    sample_rows: np.ndarray
    """Some prepared windows of those who are trained on, and their numbers."""

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.clip_of)

    def clip_sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.counts.cumsum() - self.counts, dtype=float)

    def clip_means(self, values: np.ndarray) -> np.ndarray:
        return self.clip_sums(values) / self.counts[:, None]


def has_kinematics(cohort: Cohort, spec: CohortSection) -> bool:
    return spec.kinematics and len(cohort.dataset.layout.bones) >= 2


def window_quotas(cohort: Cohort, spec: CohortSection) -> np.ndarray:
    """How many windows each clip gives. A long interview must not outweigh a short one."""
    sizes = zip(cohort.dataset.frames[cohort.rows], spec.window_seconds * cohort.fps, strict=True)
    counts = np.array([window_count(frames, length) for frames, length in sizes])
    totals = np.bincount(cohort.participant_of, counts)[cohort.participant_of]
    return np.ceil(counts * np.minimum(spec.windows_per_participant / totals, 1)).astype(int)


def read_windows(cohort: Cohort, spec: CohortSection) -> tuple[np.ndarray, Windows]:
    dataset, layout = cohort.dataset, cohort.dataset.layout
    skeleton = skeleton_of(layout, dataset.people)
    clips = compress(dataset.iter_keypoints(), np.isin(np.arange(len(dataset)), cohort.rows))
    prepared, spans, features, sizes, qualities = [], [], [], [], []
    for clip, fps, quota in zip(clips, cohort.fps, window_quotas(cohort, spec), strict=True):
        cut = window_spans(clip, spec.window_seconds * fps)
        kept = [cut[number] for number in spread(len(cut), quota)]
        spans += [(span.start, span.stop) for span in kept]
        prepared.append(prepare_windows(clip, kept, layout, dataset.people))
        if has_kinematics(cohort, spec):
            features.append(kinematics(prepared[-1], skeleton))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            sizes.append(_body_size(clip, layout))
            qualities.append(_pose_quality(clip[:, 0], layout))
    keypoints = np.concatenate(prepared)
    clip_of = np.repeat(np.arange(len(prepared)), [len(windows) for windows in prepared])
    inside = np.flatnonzero(~cohort.partition.external[cohort.participant_of[clip_of]])
    sample = np.sort(np.random.default_rng(0).permutation(inside)[:_SAMPLE_WINDOWS])
    return keypoints, Windows(
        clip_of=clip_of,
        spans=np.array(spans),
        participant=np.ascontiguousarray(keypoints[:, :, :1]),
        kinematics=np.concatenate(features) if features else None,
        body_size=np.array(sizes, float),
        pose_quality=np.array(qualities, float),
        sample=keypoints[sample],
        sample_rows=sample,
    )


def _body_size(clip: np.ndarray, layout: Layout) -> tuple[float, float]:
    heights = clip[:, 0, :, "xyz".index(layout.up[-1])]
    extents = np.fmax.reduce(heights, axis=1) - np.fmin.reduce(heights, axis=1)
    return np.nansum(bone_lengths(clip, layout)[0]), np.nanmedian(extents)


def _pose_quality(person: np.ndarray, layout: Layout) -> tuple[float, float, float]:
    """Bones keep their length, and in 2D change it smoothly. So the second difference of their
    lengths over time, beside those lengths, is the tracker's noise."""
    starts, ends = np.array(layout.bones, int).reshape(-1, 2).T
    points = person[max(len(person) - _JITTER_FRAMES, 0) // 2 :][:_JITTER_FRAMES]
    lengths = np.linalg.norm(
        (points[:, starts] - points[:, ends])[..., : layout.dimensions], axis=2
    )
    jitter = np.nanmean(np.abs(np.diff(lengths, 2, axis=0))) / np.nanmean(lengths)
    confidence = np.nanmean(person[..., layout.dimensions :])
    return 100 * np.isnan(person[..., 0]).mean(), 100 * jitter, confidence


def spread(count: int, wanted: int) -> np.ndarray:
    """At most so many of `count` places, evenly apart."""
    return np.unique(((np.arange(wanted) + 0.5) * count / wanted).astype(int))
