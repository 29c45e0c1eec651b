"""A workspace's own MLflow database: built or upgraded in one step, and kept true after a move."""

import atexit
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock

from treesearch.errors import UserError
from treesearch.workspace import Workspace
from treesearch.workspace.location import sqlite_uri

# The columns in which MLflow keeps the absolute URIs of artifacts.
_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_BUSY_SECONDS = 20


@contextmanager
def usable_tracking_uri(workspace: Workspace) -> Iterator[str]:
    """The URI to give MLflow. No other process sets the workspace's MLflow up during the block."""
    path = workspace.database if workspace.is_writable() else _private_copy(workspace.database)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name("setup.lock")):
        if not workspace.tracking_server:
            if not _is_current(path):
                _upgrade(path, workspace)
            _relocate(path, workspace.artifacts_uri)
        yield workspace.tracking_server or sqlite_uri(path)


def may_be_unusable(workspace: Workspace) -> bool:
    """Whether there is a database that the installed MLflow has not yet opened."""
    path = workspace.database
    return path.is_file() and path.stat().st_size > 0 and not _is_current(path)


def _stamp() -> int:
    """Kept as SQLite's `user_version`: the MLflow release whose schema the database has."""
    return zlib.crc32(version("mlflow").encode()) >> 1


def _is_current(path: Path) -> bool:
    with _connected(path) as database:
        return bool(database.execute("PRAGMA user_version").fetchone()[0] == _stamp())


def _upgrade(path: Path, workspace: Workspace) -> None:
    """MLflow's migrations cannot be resumed if they are cut short, so they run on a copy."""
    from alembic.util import CommandError
    from mlflow.db import upgrade

    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / path.name
        if source := path if _has_content(path) else _misplaced(workspace):
            _copy(source, copy)
        try:
            upgrade.main([sqlite_uri(copy)], standalone_mode=False)
        except CommandError as error:
            raise UserError(
                f"{workspace.database} was written by a later MLflow than {version('mlflow')}. "
                f"Upgrade MLflow. {error}"
            ) from None
        with _connected(copy) as database:
            database.execute(f"PRAGMA user_version = {_stamp()}")
        _copy(copy, path)


def _has_content(path: Path) -> bool:
    """False also of a database whose first build was cut short."""
    with _connected(path) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        return any(
            database.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone()
            for table in tables & {"experiments", "registered_models"}
        )


def _misplaced(workspace: Workspace) -> Path | None:
    """The first release kept the database of a workspace `a%20b` in the folder `a b`."""
    path = Path(unquote(str(workspace.database)))
    if path == workspace.database or not (path.is_file() and _has_content(path)):
        return None
    with _connected(path) as database:
        return path if workspace.artifacts_uri in _artifact_roots(database) else None


def _relocate(path: Path, root: str) -> None:
    with _connected(path) as database, database:
        for old in _artifact_roots(database) - {root}:
            for table, column in _LOCATIONS:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": root},
                )


def _artifact_roots(database: sqlite3.Connection) -> set[str]:
    query = "SELECT artifact_location FROM experiments WHERE artifact_location GLOB ?"
    return {root for (root,) in database.execute(query, ["file:*/mlflow/artifacts"])}


@cache
def _private_copy(path: Path) -> Path:
    """MLflow writes to its database even to show it, so a read-only one is read from a copy."""
    copy = Path(tempfile.mkdtemp(prefix="ts-mlflow-")) / path.name
    atexit.register(shutil.rmtree, copy.parent, ignore_errors=True)
    if path.is_file():
        _copy(path, copy)
    return copy


def _copy(source: Path, target: Path) -> None:
    """In one transaction, which those who have `target` open see too."""
    with _connected(source) as original, _connected(target) as copy:
        original.backup(copy)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise UserError(f"MLflow's database {path} cannot be used: {error}.") from None
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"{path} is damaged ({error}). Restore it, or move it away: the runs are then "
            "rebuilt from the searches, and the models must be promoted again."
        ) from None
