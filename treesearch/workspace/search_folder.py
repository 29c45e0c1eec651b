"""A search's files. With a storage they live there, and the driver works on a copy."""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from treesearch.errors import UserError
from treesearch.workspace.lease import EXPIRY_SECONDS, Lease
from treesearch.workspace.location import Workspace
from treesearch.workspace.record import SEARCH_FORMAT, SearchRecord
from treesearch.workspace.result import Result
from treesearch.workspace.stop_request import StopRequest
from treesearch.workspace.storage import open_storage
from treesearch.workspace.stored_log import StoredLog

RECORD, RUN_ID, REPORT = "search.json", "run_id", "report.html"
_LOCK = "driver.lock"
_JOURNAL, EVENTS = "optuna.journal", "tracking"


class SearchFolder:
    def __init__(self, workspace: Workspace, name: str, **flags: str | None) -> None:
        """Finds the search where it was made, unless `flags` name another place."""
        self.name = name
        self.workspace = Workspace.locate(workspace.of("search", name), **flags)
        self.path = self.workspace.local / "searches" / name
        self.files = self.workspace.files()
        self.stop_request = StopRequest(self.files, self.stored("stop"))
        self._lease = Lease(self.files, self.stored("driver.json"))
        self._saving = threading.Lock()
        self._pushed: dict[Path, tuple[int, int]] = {}
        self._logs: dict[str, StoredLog] = {}

    @classmethod
    def at(cls, workspace: Workspace, name: str) -> SearchFolder:
        """The search in this very storage, whatever the workspace remembers of its name."""
        return cls(workspace, name, storage=workspace.storage or str(workspace.root))

    @property
    def journal(self) -> Path:
        return self.path / _JOURNAL

    @property
    def checkpoints(self) -> str:
        return self.stored("checkpoints")

    def stored(self, name: str) -> str:
        """Where one of the search's files is in `files`."""
        return f"searches/{self.name}/{name}"

    def log(self, name: str) -> StoredLog:
        """The journal or a part of the events, as `files` has it."""
        return self._logs.setdefault(name, StoredLog(self.files, self.stored(name)))

    def results(self, number: int) -> Path:
        return self.path / f"result-{number}"

    def exists(self) -> bool:
        return RECORD in self.files.names(f"searches/{self.name}")

    def read(self) -> SearchRecord:
        where = f"{self.files.name}/{self.stored(RECORD)}"
        try:
            if (fields := self.files.read_json(self.stored(RECORD))) is None:
                names = ", ".join(_folder_names(self.workspace)) or "none"
                raise UserError(
                    f"There is no search {self.name!r} in {self.files.name} (it has: {names})."
                )
            if (version := fields["format"]) <= SEARCH_FORMAT:
                return self._with_run(SearchRecord.model_validate(fields))
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{where} is damaged. Search under another name.") from error
        raise UserError(
            f"{where} has format version {version}, and this treesearch reads up to "
            f"{SEARCH_FORMAT}. Upgrade treesearch."
        )

    def observe(self) -> SearchRecord:
        """The record as another process sees it: running only while a driver holds it."""
        record = self.read()
        if record.state == "running" and not self.is_driven():
            record = self.read()
            if record.state == "running":
                record.state = "interrupted"
        return record

    def is_driven(self) -> bool:
        if self.workspace.storage:
            return self._lease.is_held()
        if not self.workspace.is_writable():
            # The lock cannot be tried, but a driver saves its record every few seconds.
            return time.time() - (self.path / RECORD).stat().st_mtime < EXPIRY_SECONDS
        with suppress(Timeout), FileLock(self.path / _LOCK, timeout=0):
            return False
        return True

    def finished(self) -> tuple[SearchRecord, Result]:
        """The record and its result, whose files are then in `results`."""
        record = self.observe()
        if record.table:
            names = ", ".join(record.table.searches)
            raise UserError(f"{self.name} is a table. Name one of its searches: {names}.")
        if not record.result:
            under_way = record.state in ("running", "queued")
            advice = "Wait for it" if under_way else "Run its command again"
            raise UserError(f"The search {self.name} has no result yet: {record.state}. {advice}.")
        self._pull(self.results(record.result.number).name)
        return record, record.result

    @contextmanager
    def driven(self) -> Iterator[None]:
        """Hold the search against other drivers, with its files up to date on this machine."""
        running = UserError(
            f"The search {self.name} is running already. Follow it with `treesearch status "
            f"{self.name}`, or choose another --name."
        )
        self.workspace.check_writable()
        self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.path / _LOCK, timeout=1))
            except Timeout:
                raise running from None
            if self.workspace.storage:
                if not self._lease.acquire():
                    raise running
                stack.callback(self._lease.release)
                self._refresh()
            stack.enter_context(self.stop_request.obeyed())
            yield

    def write(self, record: SearchRecord) -> None:
        """The record goes last, so that it never speaks of what the storage lacks."""
        with self._saving:
            if self._lease.is_lost():
                raise UserError(f"Another driver has taken over the search {self.name}.")
            data = record.model_dump_json(indent=1).encode()
            if self.workspace.storage:
                self._push_logs(in_one_piece=record.state != "running")
                self._push_results()
            self.files.write(self.stored(RECORD), data)

    def delete(self) -> None:
        """The record goes first, so that an interruption leaves no search with files missing."""
        with self.driven():
            self.files.delete(self.stored(RECORD))
        self.files.delete_folder(f"searches/{self.name}")
        shutil.rmtree(self.path, ignore_errors=True)
        for kind in ("search", "job"):
            self.workspace.forget(kind, self.name)

    def _with_run(self, record: SearchRecord) -> SearchRecord:
        """A driver that could not reach MLflow leaves the run to whoever delivers it."""
        if not record.run_id and (run_id := self.files.read(self.stored(RUN_ID))):
            record.run_id = run_id.decode()
        # The workspace's own database moves with it.
        own = record.tracking_uri.startswith("sqlite:") and not self.workspace.tracking_server
        if own or not record.tracking_uri:
            record.tracking_uri = self.workspace.shown_tracking_uri
        return record

    def _refresh(self) -> None:
        """Replace what an earlier driver left here by the storage's journal and results."""
        for stale in (*self.path.glob("result-*"), self.path / EVENTS):
            shutil.rmtree(stale, ignore_errors=True)
        self.journal.unlink(missing_ok=True)
        self._logs.clear()
        if journal := self.log(_JOURNAL).read():
            self.journal.write_bytes(journal)
        for name in self.files.names(f"searches/{self.name}"):
            if name.startswith("result-"):
                self._pull(name)
        self._pushed = self._stamps()

    def _pull(self, folder: str) -> None:
        if self.workspace.storage:
            for name in self.files.sizes(self.stored(folder)):
                if (data := self.files.read(self.stored(f"{folder}/{name}"))) is not None:
                    open_storage(str(self.path)).write(f"{folder}/{name}", data)

    def _push_logs(self, in_one_piece: bool) -> None:
        for path in (*self.path.glob(_JOURNAL), *self.path.glob(f"{EVENTS}/*.jsonl")):
            log = self.log(path.relative_to(self.path).as_posix())
            log.update(path, in_one_piece=in_one_piece)

    def _push_results(self) -> None:
        for path, stamp in self._stamps().items():
            if self._pushed.get(path) != stamp:
                name = path.relative_to(self.path).as_posix()
                self.files.write(self.stored(name), path.read_bytes())
                self._pushed[path] = stamp

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        paths = self.path.glob("result-*/**/*")
        # Hidden files are libraries' temporary ones.
        stats = {p: p.stat() for p in paths if not p.name.startswith(".") and p.is_file()}
        return {path: (stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()}


def all_searches(workspace: Workspace) -> list[SearchFolder]:
    """Those in the workspace's folder, in its storage, and in storages given by a flag."""
    own = [path.parent.name for path in workspace.root.glob(f"searches/*/{RECORD}")]
    names = {*own, *_folder_names(workspace), *workspace.remembered_names("search")}
    folders = [SearchFolder(workspace, name) for name in sorted(names)]
    return [folder for folder in folders if folder.exists()]


def _folder_names(workspace: Workspace) -> list[str]:
    return [name for name in workspace.files().names("searches") if not name.startswith(".")]
