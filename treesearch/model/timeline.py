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
_LEAST_WINDOW = 4

_WINDOWS_A_LENGTH = 3
_LENGTH_SPREAD = 0.6
_LEAST_VOTE = 0.5
_LEAST_LENGTH = 0.3


@dataclass(frozen=True, slots=True)
class Segment:
    label: str
    start: int
    end: int
    """The first frame after it."""
    probability: float = 1.0


def is_background(label: str) -> bool:
    return label.casefold() == BACKGROUND


def has_timeline(checked: CheckedModel) -> bool:
    model = checked.model
    return bool(checked.training) and model.unit == "clip" and not model.main_person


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
        self._lengths = _window_lengths(self._usual[self._actions])

    def segments(self, bodies: np.ndarray, clean: Cleaner, first_frame: int = 0) -> list[Segment]:
        """`bodies` is (frames, bodies, joints, axes), and may be mapped from a file: only a
        block is read at a time. Each window is cleaned by itself, as a training scene was."""
        labels, votes = np.empty(len(bodies), np.int16), np.empty(len(bodies), np.float32)
        reasons: Counter[str] = Counter()
        for first in range(0, len(bodies), _BLOCK_FRAMES):
            block = slice(first, min(first + _BLOCK_FRAMES, len(bodies)))
            shares = self._votes(bodies, block, clean, reasons)
            labels[block], votes[block] = shares.argmax(axis=1), shares.max(axis=1)
        if not reasons[""]:
            raise UserError(reasons.most_common(1)[0][0] if reasons else "It has no frames.")
        return self._runs(np.where(votes >= _LEAST_VOTE, labels, -1), votes, first_frame)

    def _votes(
        self, bodies: np.ndarray, block: slice, clean: Cleaner, reasons: Counter[str]
    ) -> np.ndarray:
        """(frames, classes): each action's mean probability in the windows that hold a frame.

        A window counts for a class as far as it has that class's usual length. One that cannot
        be judged votes for nothing, and `reasons` counts why; "" counts the others.
        """
        totals, weights = np.zeros((2, block.stop - block.start, len(self._classes)), np.float32)
        for length in self._lengths:
            fit = np.exp(-0.5 * (np.log(length / self._usual) / _LENGTH_SPREAD) ** 2)
            windows = list(_windows(len(bodies), length, block))
            clips = [cleaned_or_reason(clean, bodies[window]) for window in windows]
            for window, found in zip(windows, self._checked.predict(clips), strict=True):
                held = slice(max(window.start - block.start, 0), window.stop - block.start)
                reasons[found if isinstance(found, str) else ""] += 1
                if not isinstance(found, str):
                    totals[held] += fit * [found.probabilities[name] for name in self._classes]
                weights[held] += fit
        return self._actions * totals / weights

    def _runs(self, labels: np.ndarray, votes: np.ndarray, first: int) -> list[Segment]:
        edges = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
        return [
            Segment(
                self._classes[label], first + start, first + end, float(votes[start:end].mean())
            )
            for start, end in pairwise(edges)
            if (label := labels[start]) >= 0 and end - start >= _LEAST_LENGTH * self._usual[label]
        ]


def _window_lengths(usual: np.ndarray) -> list[int]:
    """Lengths that double, and span those of the classes."""
    shortest, longest = np.log2([usual.min(), usual.max()])
    count = int(longest - shortest) + 1
    powers = (shortest + longest) / 2 + np.arange(count) - (count - 1) / 2
    return [max(round(2**power), _LEAST_WINDOW) for power in powers]


def _windows(frames: int, length: int, block: slice) -> Iterator[slice]:
    """Of windows spread evenly over a recording, those that reach into `block`."""
    last = max(frames - length, 0)
    for start in (*range(0, last, max(length // _WINDOWS_A_LENGTH, 1)), last):
        if block.start - length < start < block.stop:
            yield slice(start, start + length)
