import json
import subprocess
import sys

import numpy as np


def run(tmp_path, *arguments):
    command = [sys.executable, "-m", "treesearch", *arguments, "--workspace", tmp_path / "w"]
    return subprocess.run(command, capture_output=True, text=True)


def test_import_and_inspect(tmp_path, person, manifest):
    gappy = person(1, frames=20)
    gappy[:, :5] = 0
    label = "[red]$\\x$\x1b[2J"
    clips = person(0), person(0), gappy, np.zeros((3, 25, 3))
    path = manifest({"path": clip, "label": label, "subject": "s"} for clip in clips)
    imported = run(
        tmp_path, "import", "manifest", path, "--name", "d", "--layout", "ntu25", "--json"
    )
    facts = json.loads(imported.stdout)
    assert (facts["clips"], facts["classes"], facts["subjects"]) == (3, [label], 1)
    assert [entry["clip"] for entry in facts["skipped"]] == ["c3"]
    assert facts["duplicates"] == [["c0", "c1"]]

    shown = run(tmp_path, "inspect", "d", "--out", tmp_path / "d.png").stdout
    for text in "20 to 40", "Missing joints: 4.0%", "c3: Nobody", "c0, c1", "[red]$\\x$\\x1b[2J":
        assert text in shown
    assert (tmp_path / "d.png").read_bytes().startswith(b"\x89PNG")


def test_a_mistake_exits_with_2_and_no_traceback(tmp_path):
    result = run(tmp_path, "import", "ntu", tmp_path, "--name", "d")
    assert result.returncode == 2
    assert "no .skeleton" in result.stderr
    assert "Traceback" not in result.stderr
