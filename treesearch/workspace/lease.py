"""One driver for a search in a storage, whatever machine it is on."""

import json
import secrets
import threading
import time
from contextlib import suppress

from treesearch.workspace.storage import Storage

_BEAT_SECONDS = 2.0
_SILENCE_SECONDS = 15.0
# Machines' clocks differ, so by the clock alone a lease ends later.
EXPIRY_SECONDS = 45.0


class Lease:
    """A file that its holder rewrites every few seconds."""

    def __init__(self, files: Storage, path: str) -> None:
        self._files, self._path = files, path
        self._owner = secrets.token_hex(8)
        self._released = threading.Event()
        self._beats = threading.Thread(target=self._keep, name="lease", daemon=True)

    def is_held(self) -> bool:
        held = self._read()
        return held is not None and time.time() - held[1] < EXPIRY_SECONDS

    def is_lost(self) -> bool:
        """Whether another driver took this one for dead."""
        return self._beats.ident is not None and not (self._released.is_set() or self._is_ours())

    def acquire(self) -> bool:
        """Take the lease, if it is free or its holder stays silent."""
        if self.is_held():
            first, deadline = self._read(), time.monotonic() + _SILENCE_SECONDS
            while (held := self._read()) and time.monotonic() < deadline:
                if held != first:
                    return False
                time.sleep(0.5)
        self._write()
        time.sleep(0.5)  # Of two that start together, the later writer wins.
        if not self._is_ours():
            return False
        self._beats.start()
        return True

    def release(self) -> None:
        self._released.set()
        self._beats.join()
        with suppress(OSError):
            if self._is_ours():
                self._files.delete(self._path)

    def _keep(self) -> None:
        while not self._released.wait(_BEAT_SECONDS):
            with suppress(OSError):
                if not self._is_ours():
                    return
                self._write()

    def _is_ours(self) -> bool:
        held = self._read()
        return held is not None and held[0] == self._owner

    def _read(self) -> tuple[str, float] | None:
        """A lease that a crash has damaged is no one's."""
        with suppress(ValueError, TypeError):
            owner, beat = self._files.read_json(self._path)
            return owner, float(beat)
        return None

    def _write(self) -> None:
        self._files.write(self._path, json.dumps([self._owner, time.time()]).encode())
