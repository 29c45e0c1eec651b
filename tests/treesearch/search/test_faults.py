"""Searches that are interrupted, killed and starved of disk, and then run again."""

import shutil
import signal
import subprocess
from contextlib import suppress

import pytest
from commands import PROGRAM, run, run_json, search_arguments, user_environment
from records import assert_complete, runs_of, unfinished

from treesearch.tracking.delivery import catch_up
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder


def with_dataset(workspace, root):
    (root / "datasets").mkdir()
    shutil.copy(workspace.root / "datasets" / "toy.parquet", root / "datasets")
    return Workspace.locate(root)


def started(workspace, arguments, *words):
    """The driver, as soon as it has printed each of `words`."""
    driver = subprocess.Popen(
        [*PROGRAM, *arguments],
        env=user_environment(workspace.root),
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    printed = ""
    while not all(word in printed for word in words):
        line = driver.stderr.readline()
        assert line, printed
        printed += line
    return driver


def networks(workspace):
    return {path: path.stat().st_mtime_ns for path in workspace.root.glob("networks/*.npz")}


def test_a_search_outlives_ctrl_c_sigkill_in_each_stage_and_a_truncated_file(workspace, tmp_path):
    home = with_dataset(workspace, tmp_path)
    arguments, folder = search_arguments("broken", "toy"), SearchFolder(home, "broken")
    driver = started(home, arguments, "stage 1 of 4: encoders")
    driver.send_signal(signal.SIGSTOP)
    assert "running already" in run(home.root, *arguments).stderr
    driver.send_signal(signal.SIGCONT)
    driver.send_signal(signal.SIGINT)
    assert "Traceback" not in driver.communicate()[1]
    record, stored = folder.read(), {}
    assert record.state == "interrupted" and unfinished(folder) == []

    for stage, words in enumerate(["best encoder", "stage 2", "stage 3", "stage 4"], 1):
        driver = started(home, arguments, words)
        driver.kill()
        driver.communicate()
        record, earlier = folder.observe(), record
        assert (record.state, record.progress[:7]) == ("interrupted", f"stage {stage}")
        assert record.seconds > earlier.seconds and stored.items() <= networks(home).items()
        stored = networks(home)
    catch_up(folder, record)
    assert "RUNNING" not in {run.info.status for run in runs_of(folder)}

    truncated = min(stored, key=stored.get)
    truncated.write_bytes(truncated.read_bytes()[:2000])
    del stored[truncated]
    facts = run_json(home.root, *arguments)
    assert (facts["state"], facts["run_id"]) == ("finished", record.run_id)
    assert facts["networks_reused"] >= 4 and stored.items() <= networks(home).items()
    assert_complete(folder)


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "small", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a tmpfs needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_stops_the_search_and_loses_no_network(workspace, small_disk):
    home, filler = with_dataset(workspace, small_disk), small_disk / "filler"
    arguments = search_arguments("full", "toy", **{"encoders.trials": 2, "nodes.trials": 0})
    driver = started(home, arguments, "best encoder")
    stored = networks(home)
    with suppress(OSError):
        filler.write_bytes(bytes(2**24))
    complaint = driver.communicate()[1]
    assert driver.returncode == 2 and "Traceback" not in complaint, complaint
    assert "The disk is full" in complaint

    filler.unlink()
    assert run_json(home.root, *arguments)["state"] == "finished"
    assert stored and stored.items() <= networks(home).items()
    assert_complete(SearchFolder(home, "full"))
