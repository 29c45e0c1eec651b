"""One pass over a cohort's clips, for its windows and for what is measured on them."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from search_spaces.spec import CohortSection
from treesearch.cohort.participants import Cohort
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.windows import (
    bone_lengths,
    cut_windows,
    kinematics,
    prepare_windows,
    window_count,
)

_SAMPLE_WINDOWS = 96


@dataclass(frozen=True, slots=True, kw_only=True)
class Windows:
    clip_of: np.ndarray
    kinematics: np.ndarray
    """(clips, features): the mean over each clip's windows."""
    body: np.ndarray
    """(clips, 2): the participant's total bone length and height, in the source's units."""
    sample: np.ndarray
    sample_rows: np.ndarray
    """Some prepared windows, and their numbers."""

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.clip_of)


def window_quotas(cohort: Cohort, spec: CohortSection) -> np.ndarray:
    """How many windows each clip gives. A long interview must not outweigh a short one."""
    sizes = zip(cohort.dataset.frames[cohort.rows], spec.window_seconds * cohort.fps, strict=True)
    counts = np.array([window_count(frames, length) for frames, length in sizes])
    totals = np.bincount(cohort.participant_of, counts)[cohort.participant_of]
    return np.ceil(counts * np.minimum(spec.windows_per_participant / totals, 1)).astype(int)


def read_windows(cohort: Cohort, spec: CohortSection) -> tuple[np.ndarray, Windows]:
    dataset, layout = cohort.dataset, cohort.dataset.layout
    skeleton, up = skeleton_of(layout, dataset.people), "xyz".index(layout.up[-1])
    clips = compress(dataset.iter_keypoints(), np.isin(np.arange(len(dataset)), cohort.rows))
    prepared, features, body = [], [], []
    for clip, fps, quota in zip(clips, cohort.fps, window_quotas(cohort, spec), strict=True):
        cut = cut_windows(clip, spec.window_seconds * fps)
        kept = [cut[number] for number in _spread(len(cut), quota)]
        prepared.append(prepare_windows(kept, layout, dataset.people))
        features.append(kinematics(prepared[-1], skeleton).mean(axis=0))
        heights = np.fmax.reduce(clip[:, 0, :, up], axis=1) - np.fmin.reduce(
            clip[:, 0, :, up], axis=1
        )
        body.append((np.nansum(bone_lengths(clip, layout)[0]), np.nanmedian(heights)))
    keypoints = np.concatenate(prepared)
    sample = _spread(len(keypoints), _SAMPLE_WINDOWS)
    return keypoints, Windows(
        clip_of=np.repeat(np.arange(len(prepared)), [len(windows) for windows in prepared]),
        kinematics=np.stack(features),
        body=np.array(body, float),
        sample=keypoints[sample],
        sample_rows=sample,
    )


def _spread(count: int, wanted: int) -> np.ndarray:
    return np.unique(((np.arange(wanted) + 0.5) * count / wanted).astype(int))
