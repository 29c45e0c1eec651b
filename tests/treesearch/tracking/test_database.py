"""A workspace's own MLflow database, after a crash, an upgrade or a move."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config

import treesearch
from treesearch.errors import UserError
from treesearch.tracking.client import open_client
from treesearch.tracking.tracker import Tracker
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder


def execute(workspace, script):
    workspace.tracking.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(workspace.database)) as database:
        database.executescript(script)


def search_names(workspace):
    client, experiment = open_client(workspace)
    return {run.info.run_name for run in client.search_runs([experiment], "tags.kind = 'search'")}


@pytest.fixture
def copy(workspace, promoted, tmp_path):
    """Copies the search `first` and the registry into a folder of this name."""

    def make(name):
        for part in ("mlflow", "searches/first"):
            shutil.copytree(workspace.root / part, tmp_path / name / part)
        return Workspace.locate(tmp_path / name)

    return make


def label(generated, workspace, uri="models:/actions@champion"):
    found = treesearch.predict(uri, "manifest", generated / "manifest.csv", workspace=workspace)
    return found["predictions"][0]["label"]


def test_a_build_that_was_cut_short_is_done_again(tmp_path, monkeypatch):
    home = Workspace.locate(tmp_path)
    # What a kill left behind when the migrations ran in place.
    execute(home, "CREATE TABLE experiments (name); CREATE TABLE _alembic_tmp_runs (name);")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched, pytest.raises(UserError, match="No space left"):
        patched.setattr(command, "upgrade", full_disk)
        open_client(home)
    client, experiment = open_client(home)
    assert client.create_run(experiment).info.artifact_uri.startswith(home.artifacts_uri)


def test_an_older_schema_is_upgraded_and_a_newer_one_is_refused(copy):
    home = copy("upgraded")
    command.downgrade(_get_alembic_config(home.tracking_uri), "-1")
    execute(home, "PRAGMA user_version = 0")
    assert "first" in search_names(home)

    execute(home, "UPDATE alembic_version SET version_num = 'later'; PRAGMA user_version = 1")
    before, folder = home.database.read_bytes(), SearchFolder(home, "first")
    tracker = Tracker(folder.read(), folder)
    with pytest.raises(UserError, match="later MLflow"):
        tracker.check_server()
    tracker.close("failed")
    assert home.database.read_bytes() == before


def test_a_damaged_database_stops_a_search_at_once_and_is_kept(copy):
    home = copy("damaged")
    home.database.write_bytes(b"not a database" * 100)
    folder = SearchFolder(home, "first")
    with pytest.raises(UserError, match=r"mlflow\.db is damaged"):
        Tracker(folder.read(), folder)
    assert home.database.read_bytes() == b"not a database" * 100


def test_a_copy_keeps_to_its_own_folder(copy, generated, workspace, tmp_path):
    expected, before = label(generated, workspace), set(workspace.tracking.rglob("*"))
    home = copy("first place")
    assert label(generated, home) == expected
    home = Workspace.locate(home.root.rename(tmp_path / "50%20 é?#"))
    assert label(generated, home) == expected
    uri = treesearch.promote("first", model="moved", workspace=home)["model_uri"]
    assert label(generated, home, uri) == expected
    assert list(tmp_path.iterdir()) == [home.root]
    assert set(workspace.tracking.rglob("*")) == before


def test_the_database_that_the_release_misplaced_is_found(copy, tmp_path):
    home = copy("a%20b")
    open_client(home)
    (tmp_path / "a b" / "mlflow").mkdir(parents=True)
    home.database.rename(tmp_path / "a b" / "mlflow" / "mlflow.db")
    assert "first" in search_names(home)


@pytest.fixture
def read_only(copy):
    root = copy("read-only").root
    if subprocess.run(["mount", "--bind", "-o", "ro", root, root], capture_output=True).returncode:
        pytest.skip("a read-only mount needs root")
    yield Workspace.locate(root)
    subprocess.run(["umount", "--lazy", root], check=True)


def test_a_read_only_workspace_is_read_and_refuses_changes(read_only, generated, workspace):
    assert label(generated, read_only) == label(generated, workspace)
    assert treesearch.status("first", workspace=read_only)["state"] == "finished"
    assert treesearch.report("first", workspace=read_only)["report"].endswith("report.html")
    with pytest.raises(UserError, match="read-only"):
        treesearch.promote("first", model="other", workspace=read_only)
