"""Trained networks, each under the hash of all that determines it, and workers' checkpoints."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from zipfile import BadZipFile

from trainables.orders import PASSING_FILE_ERRORS
from trainables.trained import Trained
from treesearch.workspace.storage import Storage

NETWORKS = "networks"
FILED = ".filed"
_PATIENCE_SECONDS = 180.0
# NFS remembers for up to a minute that a file was missing.
_LONGEST_HIDDEN_SECONDS = 70.0


@dataclass(frozen=True, slots=True)
class NetworkStore:
    """Workers write only under the search's own `checkpoints` folder; the driver files what
    they hand in."""

    files: Storage
    checkpoints: str
    shared: bool = False
    """Whether other machines write to it, whose files may take a while to appear."""

    def load(self, key: str) -> Trained | None:
        """None if the network is missing or damaged: it is then trained again."""
        return self._load(f"{NETWORKS}/{key}.npz")

    def await_network(self, key: str) -> Trained | None:
        """Like `load`, for a network that another machine has stored."""
        self._await_file(f"{NETWORKS}/{key}.npz")
        return self.load(key)

    def put(self, trained: Trained) -> None:
        self._write(f"{NETWORKS}/{trained.key}.npz", trained.to_bytes())

    def read_checkpoint(self, job_key: str) -> bytes | None:
        return self._read(f"{self.checkpoints}/{job_key}.pt")

    def write_checkpoint(self, job_key: str, data: bytes) -> None:
        self._write(f"{self.checkpoints}/{job_key}.pt", data)

    def hand_in(self, job_key: str, trained: Trained) -> None:
        self._write(f"{self.checkpoints}/{job_key}.npz", trained.to_bytes())

    def collect(self, job_key: str, *, expected: bool = False) -> Trained | None:
        """The network that a worker handed in for this job, if one did, now filed."""
        handed_in, note = (f"{self.checkpoints}/{job_key}{end}" for end in (".npz", FILED))
        if expected:
            self._await_file(handed_in)
        if not (trained := self._load(handed_in)):
            filed_as = self._read(note)
            return self.load(filed_as.decode()) if filed_as else None
        # A shortened network has a key of its own, which a killed driver would forget.
        self._write(note, trained.key.encode())
        self._patiently(lambda: self.files.move(handed_in, f"{NETWORKS}/{trained.key}.npz"))
        self.drop_checkpoint(job_key)
        return trained

    def drop_checkpoint(self, job_key: str) -> None:
        self._patiently(lambda: self.files.delete(f"{self.checkpoints}/{job_key}.pt"))

    def may_pass(self, error: Exception) -> bool:
        """An object store or a file server that fails may soon be back; a full disk will not."""
        return isinstance(error, OSError) and (
            self.files.is_object_store or error.errno in PASSING_FILE_ERRORS
        )

    def _await_file(self, path: str) -> None:
        may_hide = self.shared and not self.files.is_object_store
        deadline = time.monotonic() + (_LONGEST_HIDDEN_SECONDS if may_hide else 0)
        while time.monotonic() < deadline and self._read(path) is None:
            time.sleep(1)

    def _load(self, path: str) -> Trained | None:
        if data := self._read(path):
            with suppress(BadZipFile, EOFError, ValueError):
                return Trained.from_bytes(data)
        return None

    def _read(self, path: str) -> bytes | None:
        return self._patiently(lambda: self.files.read(path))

    def _write(self, path: str, data: bytes) -> None:
        self._patiently(lambda: self.files.write(path, data))

    def _patiently[Outcome](self, act: Callable[[], Outcome]) -> Outcome:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return act()
            except OSError as error:
                if not self.may_pass(error) or time.monotonic() > deadline:
                    raise
            time.sleep(2)
