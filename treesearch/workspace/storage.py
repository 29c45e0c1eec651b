"""Files under a URI, on any file system that pyarrow knows."""

import errno
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from pyarrow import ArrowException, fs

from treesearch.errors import UserError
from treesearch.workspace.config import without_secrets

PARTIAL = ".partial"
_OBJECT_STORES = ("s3", "gcs", "abfs")
_REREADS = 10


class Storage:
    """Paths are relative to the URI. A file that is written appears whole or not at all."""

    def __init__(self, uri: str) -> None:
        self._uri, self.name = uri, without_secrets(uri).partition("?")[0]
        if "AWS_ACCESS_KEY_ID" in os.environ or uri != without_secrets(uri):
            # With keys at hand, the S3 client has no reason to ask a cloud's metadata address.
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        try:
            self._files, root = fs.FileSystem.from_uri(uri)
        except (ArrowException, OSError, ValueError, ImportError) as error:
            raise UserError(
                f"The storage {self.name} cannot be opened: {without_secrets(str(error))} "
                "Give a folder, or a URI such as s3://bucket/prefix."
            ) from None
        self._root = root.rstrip("/")
        self.is_object_store = self._files.type_name in _OBJECT_STORES

    def __reduce__(self) -> tuple[Any, ...]:
        """Each machine opens the URI with its own credentials."""
        return open_storage, (self._uri,)

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError), self._files.open_input_file(self._full(path)) as file:
            return file.read()
        return None

    def read_json(self, path: str) -> Any:
        """For a file that another machine keeps rewriting. None if it is missing.

        An object store is asked for a file's size and then for that many bytes, which cuts short
        a file that has grown meanwhile. On NFS, the handle of a replaced file goes stale.
        """
        data = None
        for _ in range(_REREADS):
            try:
                last, data = data, self.read(path)
                return None if data is None else json.loads(data)
            except ValueError:
                if data == last:
                    break
            except OSError as error:
                if error.errno != errno.ESTALE:
                    raise
        return json.loads(self.read(path) or b"")

    def write(self, path: str, data: bytes) -> None:
        with (
            self._arriving(path) as target,
            self._files.open_output_stream(target, compression=None) as file,
        ):
            file.write(data)

    def upload(self, source: Path, path: str) -> None:
        """For files too large to hold. On an object store, an interruption may leave a part."""
        with self._arriving(path) as target:
            fs.copy_files(str(source), target, destination_filesystem=self._files)

    def download(self, path: str, target: Path) -> None:
        with open_storage(str(target.parent))._arriving(target.name) as partial:
            fs.copy_files(self._full(path), partial, source_filesystem=self._files)

    def move(self, path: str, target: str) -> None:
        self._files.move(self._full(path), self._with_folder(target))

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_file(self._full(path))

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_dir(self._full(folder))

    def sizes(self, folder: str) -> dict[str, int]:
        """Of every file under `folder`, by its path within it."""
        start = len(self._full(folder)) + 1
        found = self._list(folder, recursive=True)
        return {info.path[start:]: info.size for info in found if info.is_file}

    def names(self, folder: str) -> list[str]:
        return [info.base_name for info in self._list(folder, recursive=False)]

    def _list(self, folder: str, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self._full(folder), allow_not_found=True, recursive=recursive)
        return sorted(self._files.get_file_info(selector), key=lambda info: info.path)

    def _full(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _with_folder(self, path: str) -> str:
        if not self.is_object_store:
            self._files.create_dir(self._full(path).rpartition("/")[0])
        return self._full(path)

    @contextmanager
    def _arriving(self, path: str) -> Iterator[str]:
        if self.is_object_store:
            yield self._full(path)
            return
        partial = f"{path}.{secrets.token_hex(4)}{PARTIAL}"
        try:
            yield self._with_folder(partial)
            self._files.move(self._full(partial), self._full(path))
        except BaseException:
            self.delete(partial)
            raise


@cache
def open_storage(uri: str) -> Storage:
    return Storage(uri)
