"""Asks a search's driver to stop, from any machine that sees the search's files."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from treesearch.workspace.storage import Storage

_POLL_SECONDS = 1.0


class StopRequest:
    """A file that the driver looks for every second."""

    def __init__(self, files: Storage, path: str) -> None:
        self._files, self._path = files, path

    @contextmanager
    def made(self) -> Iterator[None]:
        self._files.write(self._path, b"")
        try:
            yield
        finally:
            self._files.delete(self._path)

    @contextmanager
    def obeyed(self) -> Iterator[None]:
        """During the block a request acts as Ctrl-C does, which reaches only the main thread."""
        self._files.delete(self._path)
        ended = threading.Event()
        if threading.current_thread() is threading.main_thread():
            watch = threading.Thread(target=self._watch, args=[ended], name="stop", daemon=True)
            watch.start()
        try:
            yield
        finally:
            ended.set()

    def _watch(self, ended: threading.Event) -> None:
        while not ended.wait(_POLL_SECONDS):
            with suppress(OSError):
                if self._files.read(self._path) is not None and not ended.is_set():
                    # A shell's background job ignores SIGINT.
                    heard = callable(signal.getsignal(signal.SIGINT))
                    main = threading.main_thread().ident or 0
                    signal.pthread_kill(main, signal.SIGINT if heard else signal.SIGTERM)
                    return
