import numpy as np
import pytest
from numpy.testing import assert_array_equal

from treesearch.data.readers import read_for_prediction
from treesearch.data.skeletons import COCO17, NTU25
from treesearch.errors import UserError


def test_labels_subjects_and_other_columns_are_kept(person, manifest, load):
    cells = [("10", "P1"), ("2", "p1"), ("2.0", "P1"), ("", "P2"), ("1", "")]
    rows = [
        {"path": person(n), "Label": label, "subject": subject, "Age": n}
        for n, (label, subject) in enumerate(cells)
    ]
    data = load("manifest", manifest(rows), layout="ntu25")
    assert data.classes == ("1", "2", "10")
    assert data.labels.tolist() == [2, 1, 1, -1, 0]
    assert data.subjects == ["P1", "P1", "P1", "P2", ""]
    assert data.columns == {"age": ["0", "1", "2", "3", "4"]}
    assert_array_equal(data.keypoints("c3"), person(3)[:, None])


def test_usual_other_names_for_subject_and_times(person, manifest, load):
    cells = {"Subject ID": "a", "Start (s)": "1E-1", "end_time": "1", "FPS": "30"}
    data = load("manifest", manifest([{"path": person(0), "label": "x", **cells}]), layout="ntu25")
    assert (data.subjects, data.frames.tolist()) == (["a"], [27])


@pytest.mark.parametrize("written", [r"Clips\A.npy", r".\clips\a.npy", r"D:\study\clips\a.npy"])
def test_windows_paths_are_found(tmp_path, person, manifest, load, written):
    (tmp_path / "clips").mkdir()
    np.save(tmp_path / "clips/a.npy", person(0))
    data = load("manifest", manifest([{"path": written, "label": "x"}]), layout="ntu25")
    assert data.clips == ["clips/a"]


def test_scenes_are_cut_from_a_long_recording(tmp_path, person, manifest, load):
    np.save(tmp_path / "long.npy", recording := person(0, 100_000))
    cuts = [
        {"start": "1.5", "end": "3", "fps": "30"},
        {"start": "1:00", "end": "0:01:02,5", "fps": "30"},
        {"start_frame": "99990"},
        {"start": "2:00:01", "fps": "30"},
    ]
    path = manifest({"path": "long.npy", "label": "x", **cut} for cut in cuts)
    data = load("manifest", path, layout="ntu25")
    assert data.clips == ["long@45-90", "long@1800-1875", "long@99990-"]
    for clip, frames in zip(data.clips, np.s_[45:90, 1800:1875, 99990:], strict=True):
        assert_array_equal(data.keypoints(clip)[:, 0], recording[frames])
    assert "outside its recording" in data.skipped[0]["reason"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"start": "3"}, "fps"),
        ({"start": "3", "end": "2", "fps": "30"}, "not after its start"),
        ({"start": "soon", "fps": "30"}, "start is 'soon'"),
        ({"start": "1,250", "fps": "30"}, "decimals or thousands"),
        ({"start": "01:30:00", "fps": "30"}, "spreadsheet"),
        ({"end_frame": "2.5"}, "whole number"),
        ({"split": "holdout"}, "train, val or test"),
        ({"path": ""}, "path is empty"),
    ],
)
def test_a_bad_cell_is_named_with_its_row(person, manifest, load, cells, message):
    with pytest.raises(UserError, match=rf"manifest\.csv, row 2: .*{message}"):
        load("manifest", manifest([{"path": person(0), "label": "x", **cells}]), layout="ntu25")


def test_one_clip_with_two_labels_is_refused(manifest, load):
    with pytest.raises(UserError, match="rows 2 and 3"):
        load("manifest", manifest({"path": "a.npy", "label": label} for label in "xy"))


def test_unusable_clips_are_skipped_with_their_reasons(tmp_path, person, manifest, load):
    (tmp_path / "text.npy").write_text("hello")
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    paths = ["gone.npy", "text.npy", "objects.npy", np.zeros((5, 25, 3)), person(0, joints=17)]
    rows = [{"path": path, "label": "x"} for path in [*paths, person(0, frames=1)]]
    data = load("manifest", manifest(rows), layout="ntu25")
    assert data.clips == ["c5"]
    reasons = ["does not exist", "not a whole .npy", "not a whole .npy", "Nobody", "17 joints"]
    for entry, reason in zip(data.skipped, reasons, strict=True):
        assert reason in entry["reason"]


def test_the_wrong_layout_is_refused_with_both_named(person, manifest, load):
    path = manifest({"path": person(n), "label": "x"} for n in range(3))
    with pytest.raises(UserError, match=r"ntu25.*coco17"):
        load("manifest", path, layout="coco17")
    with pytest.raises(UserError, match=r"ntu25.*coco17"):
        list(read_for_prediction("manifest", path, COCO17))
    with pytest.raises(UserError, match="--layout"):
        load("manifest", path)


def test_confidence_and_depth_are_not_taken_for_each_other(person, manifest, load):
    pixels = np.abs(person(0)) * 300
    pixels[..., 2] = 0.8
    with pytest.raises(UserError, match=r"confidence.*ntu25"):
        load("manifest", manifest([{"path": pixels, "label": "x"}]), layout="ntu25")
    path = manifest([{"path": person(0, joints=17), "label": "x"}])
    with pytest.raises(UserError, match=r"no confidence.*coco17"):
        load("manifest", path, layout="coco17")
    assert load("manifest", path, layout="coco17:xyz").layout.dimensions == 3


def test_prediction_reads_what_import_stores_without_labels(tmp_path, person, manifest, load):
    rows = [{"path": np.stack([person(n, motion=0.01), person(9, x=1)], 1)} for n in range(3)]
    data = load("manifest", manifest({**row, "label": "x"} for row in rows), layout="ntu25")
    for format, source in ("manifest", manifest(rows)), ("npy", tmp_path):
        clips = list(read_for_prediction(format, source, NTU25))
        assert [clip.id for clip in clips] == data.clips
        assert_array_equal([clip.keypoints for clip in clips], list(data.iter_keypoints()))
    one = tmp_path / "c1.npy"
    assert [clip.id for clip in read_for_prediction("manifest", one, NTU25)] == ["c1"]


@pytest.mark.parametrize("name", ["participant", "Person", "Performer ID", "child_id", "group"])
def test_a_column_that_names_people_is_the_subject(person, manifest, load, name):
    rows = [{"path": person(n, 5), "label": n % 2, name: f"p{n // 2}"} for n in range(12)]
    data = load("manifest", manifest(rows), layout="ntu25")
    assert data.subjects == [f"p{n // 2}" for n in range(12)]
    assert repr(name.lower()) in data.notes[0]


@pytest.mark.parametrize(
    ("columns", "asked"),
    [
        ({"group": "aabbaa"}, "'group'"),
        ({"child": "aabbcc", "actor": "xyzxyz"}, "'child' or 'actor'"),
        ({"patient": "010101"}, "'patient'"),
        ({"group": "ababab", "patient": "yynnyy"}, None),
        ({"group": "aabbaa", "subject": "112233"}, None),
    ],
)
def test_a_column_in_doubt_is_asked_about(person, manifest, load, columns, asked):
    rows = [
        {"path": person(n, 5), "label": n % 2} | {key: cells[n] for key, cells in columns.items()}
        for n in range(6)
    ]
    if asked:
        with pytest.raises(UserError, match=f"whether {asked} tells who"):
            load("manifest", manifest(rows), layout="ntu25")
    else:
        assert load("manifest", manifest(rows), layout="ntu25").columns["group"]


def test_both_unicode_forms_are_one_subject_label_and_file(tmp_path, person, manifest, load):
    np.save(tmp_path / "Jose\u0301.npy", person(0))
    cells = [("Jos\u00e9.npy", "Jos\u00e9"), (person(1), "Jose\u0301")]
    rows = [{"path": path, "label": name, "subject": name} for path, name in cells]
    data = load("manifest", manifest(rows), layout="ntu25")
    assert (data.subjects, data.classes) == (["Jos\u00e9"] * 2, ("Jos\u00e9",))


def test_a_scene_that_runs_past_the_end_is_skipped(tmp_path, person, manifest, load):
    np.save(tmp_path / "a.npy", person(0, 316))
    rows = [{"path": "a.npy", "label": "x", "start": 30, "end": end} for end in (32, 300)]
    data = load("manifest", manifest(rows), layout="ntu25", fps=10)
    assert data.frames.tolist() == [16]
    assert "frames 300 to 3000, outside" in data.skipped[0]["reason"]


@pytest.mark.parametrize(
    "cells",
    [
        {"onset": 1, "offset": 3},
        {"t_start": 1, "StopTime": 3},
        {"start_ms": 1000, "End (ms)": 3000},
        {"begin": 1, "duration": 2},
        {"Frame start": 10, "stop_frame": 30},
    ],
)
def test_times_under_their_usual_names_cut_the_scene(person, manifest, load, cells):
    path = manifest([{"path": person(0), "label": "x", "fps": 10, **cells}])
    assert_array_equal(
        load("manifest", path, layout="ntu25").keypoints("c0")[:, 0], person(0)[10:30]
    )


def test_no_other_time_is_passed_over_in_silence(person, manifest, load):
    row = {"path": person(0), "label": "x", "fps": 10, "end of event (min)": 3}
    assert "end of event" in load("manifest", manifest([row]), layout="ntu25").notes[0]
    with pytest.raises(UserError, match=r"end of event.*looks like a time"):
        load("manifest", manifest([row | {"start": 1}]), layout="ntu25")


def test_covariates_are_not_taken_for_times_or_joints(person, manifest, load):
    cells = {"onset": "1", "fps": "10", "id": "7", "x": "3", "y": "4"}
    data = load("manifest", manifest([{"path": person(0), "label": "x", **cells}]), layout="ntu25")
    assert (data.frames.tolist(), list(data.columns)) == ([40], list(cells))
