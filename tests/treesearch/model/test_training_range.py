import json

import numpy as np
import pytest

import treesearch
from benchmarks.declining import faults
from treesearch.errors import UserError
from treesearch.model.training_range import TrainingRange
from treesearch.search.training_summary import save_range


@pytest.fixture(scope="module")
def toy(workspace):
    return treesearch.open_dataset("toy", workspace.root)


@pytest.fixture(scope="module")
def others(toy):
    """The clips of the people who are not in `saved`."""
    return list(toy.iter_keypoints())[48:]


@pytest.fixture
def saved(toy, tmp_path):
    save_range(toy, np.arange(48), tmp_path)
    return tmp_path


def test_other_people_units_and_frame_rates_pass_after_a_few_dozen_clips(toy, others, saved):
    flickering = [clip.copy() for clip in others]
    for clip in flickering:
        clip[np.random.default_rng(0).random(clip.shape[:3]) < 0.3] = np.nan
    changed = [clip[::2] * 1000 + 5 for clip in others] + [c.repeat(2, axis=0) for c in others]
    assert not any(TrainingRange.load(saved).objections(others + changed + flickering, toy.layout))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("one frame", "too short, at 1 frame."),
        ("still", "no motion"),
        ("ten minutes", "--timeline"),
        ("upside down", "from upright"),
        ("another axis up", "from upright"),
        ("joints shuffled", "another order"),
        ("no legs", "joints are missing"),
    ],
)
def test_a_fault_is_named(toy, others, saved, fault, words):
    spoil = faults(toy.layout, np.random.default_rng(0))[fault]
    found = TrainingRange.load(saved).objections([spoil(c) for c in others[:24]], toy.layout)
    assert all(words in objection for objection in found), found


def test_a_rare_class_widens_the_range_and_a_stray_clip_does_not(toy, others):
    lying = [clip[..., [1, 0, 2]] for clip in others[:2]]

    def objects(labels):
        known = TrainingRange.of(others + lying, ["up"] * len(others) + labels, toy.layout, False)
        return bool(known.objections(lying, toy.layout)[0])

    assert objects(["up", "up"]) and not objects(["lie", "lie"])


def test_a_model_that_cuts_windows_takes_any_length(toy, others):
    known = TrainingRange.of(others, ["a"] * len(others), toy.layout, windowed=True)
    assert known.objections([np.tile(others[0], (101, 1, 1, 1))], toy.layout) == [""]


def test_a_missing_file_is_no_range_and_a_newer_or_damaged_one_is_refused(saved):
    path = saved / "range.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="Upgrade"):
        TrainingRange.load(saved)
    path.write_text("{")
    with pytest.raises(UserError, match="damaged"):
        TrainingRange.load(saved)
    path.unlink()
    assert TrainingRange.load(saved) is None
