import json
import shutil

import pytest
from commands import run

import treesearch
from treesearch.errors import UserError
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder


@pytest.fixture
def folder(workspace, searched, tmp_path):
    """A copy of the search `first`, beside a network that no search has used."""
    shutil.copytree(workspace.root / "searches" / "first", tmp_path / "searches" / "first")
    copy = SearchFolder(Workspace.locate(tmp_path), "first")
    for key in copy.read().ledger.keys.values():
        copy.files.upload(workspace.root / "networks" / f"{key}.npz", f"networks/{key}.npz")
    copy.files.write("networks/unused.npz", b"abc")
    copy.files.write("networks/notes.txt", b"the user's")
    copy.files.write(f"{copy.checkpoints}/job.pt", b"state")
    return copy


def files(folder):
    return {path for path in folder.workspace.root.rglob("*") if path.is_file()}


def test_it_says_first_what_it_removes_and_keeps_what_searches_need(folder):
    root, before = folder.workspace.root, files(folder)
    assert "unused.npz" in run(root, "clean", "--dry-run").stdout and files(folder) == before
    assert not treesearch.clean(confirm=lambda plan: False, workspace=root)["removed"]
    done = run(root, "clean", "--yes", "--json")
    gone = before - files(folder)
    assert {str(path) for path in gone} == {f["path"] for f in json.loads(done.stdout)["files"]}
    assert f"Will remove {len(gone)} files" in done.stderr
    assert {p.name for p in gone if p.suffix != ".filed"} == {"unused.npz", "job.pt"}


def test_a_finished_search_keeps_its_result_without_its_networks(folder):
    treesearch.clean(finished=True, workspace=folder.workspace)
    assert folder.files.names("networks") == ["notes.txt"]
    assert (folder.results(1) / "model" / "weights.safetensors").is_file()


def test_an_unfinished_search_keeps_everything_and_a_running_one_refuses(folder):
    folder.write(folder.read().model_copy(update={"state": "running"}))
    with folder.driven(), pytest.raises(UserError, match="first is running"):
        treesearch.clean(workspace=folder.workspace)
    before = files(folder)
    treesearch.clean(finished=True, workspace=folder.workspace)
    assert [path.name for path in before - files(folder)] == ["unused.npz"]
