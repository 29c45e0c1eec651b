"""Trained networks, each under the hash of all that determines it, and workers' checkpoints."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from zipfile import BadZipFile

from trainables.trained import Trained
from treesearch.workspace.storage import Storage

NETWORKS = "networks"
FILED = ".filed"
_PATIENCE_SECONDS = 180.0

Outcome = TypeVar("Outcome")


@dataclass(frozen=True, slots=True)
class NetworkStore:
    """Workers write only under the search's own `checkpoints` folder; the driver files what
    they hand in."""

    files: Storage
    checkpoints: str

    def load(self, key: str) -> Trained | None:
        """None if the network is missing or damaged: it is then trained again."""
        return self._load(f"{NETWORKS}/{key}.npz")

    def put(self, trained: Trained) -> None:
        self._write(f"{NETWORKS}/{trained.key}.npz", trained.to_bytes())

    def read_checkpoint(self, job_key: str) -> bytes | None:
        return self._read(f"{self.checkpoints}/{job_key}.pt")

    def write_checkpoint(self, job_key: str, data: bytes) -> None:
        self._write(f"{self.checkpoints}/{job_key}.pt", data)

    def hand_in(self, job_key: str, trained: Trained) -> None:
        self._write(f"{self.checkpoints}/{job_key}.npz", trained.to_bytes())

    def collect(self, job_key: str) -> Trained | None:
        """The network that a worker handed in for this job, if one did, now filed."""
        handed_in, note = (f"{self.checkpoints}/{job_key}{end}" for end in (".npz", FILED))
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

    def _load(self, path: str) -> Trained | None:
        if data := self._read(path):
            with suppress(BadZipFile, EOFError, ValueError):
                return Trained.from_bytes(data)
        return None

    def _read(self, path: str) -> bytes | None:
        return self._patiently(lambda: self.files.read(path))

    def _write(self, path: str, data: bytes) -> None:
        self._patiently(lambda: self.files.write(path, data))

    def _patiently(self, act: Callable[[], Outcome]) -> Outcome:
        """An object store that fails is likely to be back soon; a full disk is not."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.files.is_object_store and time.monotonic() < deadline:
            with suppress(OSError):
                return act()
            time.sleep(2)
        return act()
