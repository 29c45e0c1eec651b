"""From an untrimmed recording to segments: windows of several lengths vote on each frame."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from treesearch.data.clips import BACKGROUND
from treesearch.errors import UserError
from treesearch.model.checked_model import CheckedModel, Cleaner, cleaned_or_reason

_BLOCK_FRAMES = 4096
_BATCH_RUNS = 64
_LEAST_WINDOW = 4
# These were chosen on SHREC'21's training recordings.
_WINDOWS_A_FRAME = 8
_LENGTH_SPREAD = 0.7
"""How far, in logarithms, a window may be from a class's usual length and still count."""
_BARS = {True: (0.4, 0.7), False: (0.3, 0.3)}
"""The least vote of a frame and probability of a segment, with a background class and without.
Without one, actions follow closely on each other and share the windows' votes."""
_LEAST_LENGTH = 0.4
"""A segment's, as a share of its class's usual length."""


@dataclass(frozen=True, slots=True)
class Segment:
    label: str
    start: int
    end: int
    """The first frame after it."""
    probability: float = 1.0


@dataclass(frozen=True, slots=True)
class Timeline:
    segments: list[Segment]
    judged: float
    """Of the windows with somebody in them, the share that the model could judge."""
    reason: str
    """The commonest reason why it could not."""


_Run = tuple[str, int, int]


def is_background(label: str) -> bool:
    return label.casefold() == BACKGROUND


def has_timeline(checked: CheckedModel) -> bool:
    model = checked.model
    return bool(checked.training) and model.unit == "clip" and not model.compares_people


class Segmenter:
    def __init__(self, checked: CheckedModel) -> None:
        if not (checked.training and has_timeline(checked)):
            raise UserError(
                "A timeline needs a model of actions that knows how long its training clips were. "
                "Search for actions with this version of treesearch, and promote that search."
            )
        self._checked, self._classes = checked, checked.model.classes
        known = checked.training.class_frames
        self._actions = np.array([c in known and not is_background(c) for c in self._classes])
        self._usual = np.array([known.get(name, 1.0) for name in self._classes])
        self._least_vote, self._least_probability = _BARS[any(map(is_background, known))]
        self._lengths = _window_lengths(self._usual[self._actions])

    def timeline(self, bodies: np.ndarray, clean: Cleaner, first_frame: int = 0) -> Timeline:
        """`bodies` is (frames, bodies, joints, axes), and may be mapped from a file: only a
        block is read at a time. Each window is cleaned by itself, as a training scene was."""
        labels = np.empty(len(bodies), np.int16)
        reasons: Counter[str] = Counter()
        for first in range(0, len(bodies), _BLOCK_FRAMES):
            block = slice(first, min(first + _BLOCK_FRAMES, len(bodies)))
            votes = self._votes(bodies, block, clean, reasons)
            passed = votes.max(axis=1) >= self._least_vote
            labels[block] = np.where(passed, votes.argmax(axis=1), -1)
        segments = [
            Segment(label, first_frame + start, first_frame + end, probability)
            for (label, start, end), probability in self._scored(self._runs(labels), bodies, clean)
        ]
        windows, judged = reasons.total(), reasons.pop("", 0)
        if not windows:
            return Timeline([], 0.0, "Nobody is in it.")
        return Timeline(
            segments, judged / windows, max(reasons, key=reasons.__getitem__, default="")
        )

    def _votes(
        self, bodies: np.ndarray, block: slice, clean: Cleaner, reasons: Counter[str]
    ) -> np.ndarray:
        """(frames, classes): each action's mean probability in the windows that hold a frame.

        A window counts for a class as far as it has that class's usual length. One that cannot
        be judged votes for nothing. `reasons` counts why, and under "" the others.
        """
        totals, weights = np.zeros((2, block.stop - block.start, len(self._classes)), np.float32)
        for length in self._lengths:
            fit = np.exp(-0.5 * (np.log(length / self._usual) / _LENGTH_SPREAD) ** 2)
            step = min(length * len(self._lengths) // _WINDOWS_A_FRAME, length // 2) or 1
            windows = list(_windows(len(bodies), length, step, block))
            clips = [cleaned_or_reason(clean, bodies[window]) for window in windows]
            for window, clip, found in zip(
                windows, clips, self._checked.predict(clips), strict=True
            ):
                held = slice(max(window.start - block.start, 0), window.stop - block.start)
                weights[held] += fit
                if not isinstance(found, str):
                    totals[held] += fit * [found.probabilities[name] for name in self._classes]
                if not isinstance(clip, str):
                    reasons[found if isinstance(found, str) else ""] += 1
        return self._actions * totals / weights

    def _runs(self, labels: np.ndarray) -> list[_Run]:
        edges = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
        return [
            (self._classes[label], start, end)
            for start, end in pairwise(edges if len(labels) else ())
            if (label := labels[start]) >= 0 and end - start >= _LEAST_LENGTH * self._usual[label]
        ]

    def _scored(
        self, runs: list[_Run], bodies: np.ndarray, clean: Cleaner
    ) -> Iterator[tuple[_Run, float]]:
        """Each run with its label's probability when it, or a long one's start, is one clip.

        The votes would understate it, since most windows hold only a part of the action. A run
        that does not pass as a clip of its label is dropped.
        """
        longest = 2 * max(self._lengths)
        for first in range(0, len(runs), _BATCH_RUNS):
            batch = runs[first : first + _BATCH_RUNS]
            clips = [cleaned_or_reason(clean, bodies[a:b][:longest]) for _, a, b in batch]
            for run, found in zip(batch, self._checked.predict(clips), strict=True):
                probability = 0 if isinstance(found, str) else found.probabilities[run[0]]
                if probability >= self._least_probability:
                    yield run, probability


def _window_lengths(usual: np.ndarray) -> list[int]:
    """Lengths that double, and span those of the classes."""
    shortest, longest = np.log2([usual.min(), usual.max()])
    count = int(longest - shortest) + 1
    powers = (shortest + longest) / 2 + np.arange(count) - (count - 1) / 2
    return [max(round(2**power), _LEAST_WINDOW) for power in powers]


def _windows(frames: int, length: int, step: int, block: slice) -> Iterator[slice]:
    """Of windows spread evenly over a recording, those that reach into `block`."""
    last = max(frames - length, 0)
    for start in (*range(0, last, step), last):
        if block.start - length < start < block.stop:
            yield slice(start, start + length)
