"""`stop` and `follow`, on a driver in another process."""

import signal
import subprocess
import sys

import pytest
from commands import PROGRAM, run, user_environment

import treesearch
from treesearch.errors import UserError
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder

DRIVER = """
import sys, time
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder
folder = SearchFolder(Workspace.locate(), "first")
with folder.driven():
    folder.write(folder.read().model_copy(update={"state": "running", "progress": "halfway"}))
    print(flush=True)
    time.sleep(600)
"""


@pytest.fixture
def folder(workspace, searched, tmp_path):
    copy = SearchFolder(Workspace.locate(tmp_path), "first")
    copy.write(SearchFolder(workspace, "first").read())
    return copy


@pytest.mark.parametrize("ctrl_c", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_running_search_is_followed_and_stopped(folder, ctrl_c):
    root = folder.workspace.root
    pipes = {"env": user_environment(root), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    driver = subprocess.Popen(
        [sys.executable, "-c", DRIVER],
        preexec_fn=lambda: signal.signal(signal.SIGINT, ctrl_c),
        **pipes,
    )
    try:
        driver.stdout.readline()
        follower = subprocess.Popen([*PROGRAM, "follow", "first", "--json"], **pipes)
        assert follower.stderr.readline() == b"halfway\n"
        with pytest.raises(UserError, match="treesearch stop first"):
            treesearch.delete("search", "first", workspace=root)
        facts = treesearch.stop("first", workspace=root)
        assert (facts["stopped"], facts["state"]) == (True, "interrupted")
        assert b'"state": "interrupted"' in follower.communicate()[0]
    finally:
        driver.kill()
        driver.communicate()
    assert not treesearch.stop("first", workspace=root)["stopped"]


def test_a_job_is_taken_out_of_the_queue_of_a_cluster_that_is_gone(folder):
    folder.write(folder.read().model_copy(update={"state": "queued"}))
    folder.files.write(folder.stored("requests/job.json"), b"{}")
    assert "has stopped: interrupted" in run(folder.workspace.root, "stop", "first").stdout
    assert folder.files.names(folder.stored("requests")) == []


def test_the_version(tmp_path):
    assert run(tmp_path, "--version").stdout == f"treesearch {treesearch.__version__}\n"
