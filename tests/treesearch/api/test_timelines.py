import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import treesearch
from treesearch.cli import app
from treesearch.errors import UserError

GAP = 150


@pytest.fixture(scope="module")
def marked(generated, clip_table, tmp_path_factory):
    """A manifest of three clips in one recording, each after some time with nobody in it."""
    folder, parts, rows = tmp_path_factory.mktemp("long"), [], []
    for path, label, _ in clip_table.iloc[[2, 8, 10]].itertuples(index=False):
        clip = np.load(generated / path)
        start = sum(map(len, parts)) + GAP
        parts += [np.zeros((GAP, *clip.shape[1:])), clip]
        rows.append(("long.npy", label, start, start + len(clip)))
    np.save(folder / "long.npy", np.concatenate(parts))
    table = pd.DataFrame(rows, columns=["path", "label", "start_frame", "end_frame"])
    table.to_csv(folder / "m.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def segments(model, marked):
    return treesearch.predict(model, "npy", marked / "long.npy", timeline=True)["segments"]


def test_segments_lie_on_the_scenes_and_evaluate_scores_them(model, marked, segments):
    scenes = list(pd.read_csv(marked / "m.csv").itertuples())
    assert segments and all(
        any(s["start_frame"] < m.end_frame and m.start_frame < s["end_frame"] for m in scenes)
        for s in segments
    )
    scores = treesearch.evaluate(model, "manifest", marked / "m.csv", workspace=marked)["timeline"]
    assert (scores["marked"], scores["found"]) == (3, len(segments)) and scores["f1"] > 0


def test_the_files_for_elan_and_boris_and_the_picture(model, marked, segments, tmp_path):
    files = {"csv": "t.csv", "boris": "t.xlsx", "plot": "t.png"}
    options = [part for key, name in files.items() for part in (f"--{key}", str(tmp_path / name))]
    command = ["predict", str(model), "npy", str(marked / "long.npy"), "--timeline", "--fps", "25"]
    printed = CliRunner().invoke(app, [*command, *options])
    assert len(printed.stdout.splitlines()) == 1 + len(segments)
    times = [(s[edge] / 25, s["label"]) for s in segments for edge in ("start_frame", "end_frame")]
    rows = csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert [(float(r[edge]), r["label"]) for r in rows for edge in ("start", "end")] == times
    header, *events = openpyxl.load_workbook(tmp_path / "t.xlsx").active.values
    assert header == ("time", "subject", "code", "modifier", "comment")
    assert [event[2] for event in events] == [label for _, label in times]
    assert [event[0] for event in events] == pytest.approx([time for time, _ in times], abs=0.002)
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_a_recording_that_is_upside_down_has_no_timeline(model, marked):
    inverted = np.load(marked / "long.npy") * [-1, -1, 1]
    with pytest.raises(UserError, match="from upright"):
        treesearch.predict(model, "arrays", [inverted], timeline=True)
