"""Trained networks, each under the hash of all that determines it, and workers' checkpoints."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from pyarrow import fs

from trainables.trained import Trained


@dataclass(frozen=True, slots=True)
class NetworkStore:
    """Workers write only under the search's own `checkpoints` folder; the driver files what
    they hand in. A file appears whole or not at all."""

    files: fs.FileSystem
    networks: str
    checkpoints: str

    @classmethod
    def create(cls, networks: Path, checkpoints: Path) -> "NetworkStore":
        store = cls(fs.LocalFileSystem(), str(networks), str(checkpoints))
        for folder in (store.networks, store.checkpoints):
            store.files.create_dir(folder)
        return store

    def load(self, key: str) -> Trained | None:
        """None if the network is missing or damaged: it is then trained again."""
        return self._load(f"{self.networks}/{key}.npz")

    def read_checkpoint(self, job_key: str) -> bytes | None:
        return self._read(f"{self.checkpoints}/{job_key}.pt")

    def write_checkpoint(self, job_key: str, data: bytes) -> None:
        self._write(f"{self.checkpoints}/{job_key}.pt", data)

    def hand_in(self, job_key: str, trained: Trained) -> None:
        self._write(f"{self.checkpoints}/{job_key}.npz", trained.to_bytes())

    def collect(self, job_key: str) -> Trained | None:
        """File the network that a worker handed in for this job, if one did."""
        handed_in = f"{self.checkpoints}/{job_key}.npz"
        if trained := self._load(handed_in):
            self.files.move(handed_in, f"{self.networks}/{trained.key}.npz")
            self.drop_checkpoint(job_key)
        return trained

    def drop_checkpoint(self, job_key: str) -> None:
        with suppress(FileNotFoundError):
            self.files.delete_file(f"{self.checkpoints}/{job_key}.pt")

    def _load(self, path: str) -> Trained | None:
        if data := self._read(path):
            with suppress(BadZipFile, EOFError, ValueError):
                return Trained.from_bytes(data)
        return None

    def _read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError), self.files.open_input_file(path) as file:
            return file.read()
        return None

    def _write(self, path: str, data: bytes) -> None:
        partial = f"{path}.{secrets.token_hex(4)}.partial"
        with self.files.open_output_stream(partial, compression=None) as file:
            file.write(data)
        self.files.move(partial, path)
