"""With a model that reads the class off a clip's heights, so that the right segments are known."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from treesearch.errors import UserError
from treesearch.evaluation.segment_scores import segment_scores
from treesearch.model import timeline
from treesearch.model.answers import Prediction
from treesearch.model.checked_model import CheckedModel
from treesearch.model.timeline import Segment, Segmenter

LENGTHS = {"Background": 50, "tap": 16, "hold": 120}
MARKED = [Segment("tap", 30, 46), Segment("hold", 200, 330), Segment("tap", 584, 600)]


def by_height(clips, accuracy=None):
    shares = (np.bincount(c.ravel().astype(int), minlength=3) / c.size for c in clips)
    return [Prediction("", 0, [], dict(zip(LENGTHS, own, strict=True))) for own in shares]


@pytest.fixture
def segmenter():
    model = SimpleNamespace(
        classes=tuple(LENGTHS), unit="clip", compares_people=False, predict=by_height
    )
    return Segmenter(CheckedModel(model, SimpleNamespace(class_frames=LENGTHS), check=False))


@pytest.fixture
def recording():
    bodies = np.zeros((600, 1, 25, 3), np.float32)
    for segment in MARKED:
        bodies[segment.start : segment.end] = list(LENGTHS).index(segment.label)
    return bodies


def test_short_and_long_actions_are_found_whatever_the_blocks(segmenter, recording, monkeypatch):
    found = segmenter.timeline(recording, np.array).segments
    assert segment_scores([(MARKED, found)])["f1"] == 1
    monkeypatch.setattr(timeline, "_BLOCK_FRAMES", 37)
    assert segmenter.timeline(recording, np.array).segments == found
    assert segmenter.timeline(recording, np.array, 1000).segments[0].start == found[0].start + 1000


def test_a_recording_shorter_than_a_window_is_one_window(segmenter, recording):
    assert [
        (s.label, s.start, s.end) for s in segmenter.timeline(recording[32:42], np.array).segments
    ] == [("tap", 0, 10)]


def test_a_recording_with_nobody_or_no_frames_is_not_judged(segmenter, recording):
    def nobody(part):
        raise UserError("Nobody is there.")

    assert not segmenter.timeline(recording, nobody).judged
    assert not segmenter.timeline(recording[:0], np.array).judged


def test_memory_is_level(segmenter, recording):
    def peak(repeats):
        long = np.tile(recording, (repeats, 1, 1, 1))
        tracemalloc.start()
        segmenter.timeline(long, np.array)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60) < 1.2 * peak(15)
