"""A copy in a storage of a file that only grows. An object store cannot append."""

from pathlib import Path

from treesearch.workspace.storage import Storage

_PIECE_BYTES = 2**18


class StoredLog:
    """Kept in pieces, of which only the last is written again. The first has the log's own name,
    and each other one that name and the place where it begins."""

    def __init__(self, files: Storage, path: str) -> None:
        self._files, self._path = files, path
        self._start, self._piece = 0, b""

    def read(self) -> bytes:
        """While it is being written, the last line may be cut short."""
        log = bytearray()
        while piece := self._files.read(self._name(len(log))):
            log += piece
        return bytes(log)

    def update(self, source: Path, *, in_one_piece: bool = False) -> None:
        """Bring it up to date with `source`."""
        with source.open("rb") as file:
            file.seek(start := self._start)
            piece = file.read()
        # A log that is opened after a crash loses its damaged end.
        if in_one_piece or not piece.startswith(self._piece):
            start, piece = 0, source.read_bytes()
        elif len(self._piece) >= _PIECE_BYTES:
            start, piece = start + len(self._piece), piece[len(self._piece) :]
        if not piece or (start, piece) == (self._start, self._piece):
            return
        self._files.write(self._name(start), piece)
        if not start and (self._start or not self._piece):
            self._drop_later_pieces()
        self._start, self._piece = start, piece

    def _name(self, start: int) -> str:
        return f"{self._path}.{start}" if start else self._path

    def _drop_later_pieces(self) -> None:
        folder, _, own = self._path.rpartition("/")
        for name in self._files.names(folder):
            log, _, start = name.rpartition(".")
            if log == own and start.isdigit():
                self._files.delete(f"{folder}/{name}")
