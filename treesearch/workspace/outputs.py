"""Files that a user asks for, and tables that are safe to open in a spreadsheet."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from pathlib import Path

from treesearch.errors import UserError

_OPENING_BYTES = 200


def as_csv(rows: Sequence[Mapping[str, object]], header: bool = True) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(map(_inert, rows[0]))
    writer.writerows(map(_inert, row.values()) for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def write_output(path: str | Path, content: str | bytes, suffix: str | None = None) -> Path:
    """Write a file that the user asked for, but not over a file of another kind.

    It may replace a file that begins as `content` does, or one whose name ends in `suffix`.
    Give no `suffix` for a table: the user's manifests are CSV files too.
    """
    target = Path(path).expanduser()
    data = content.encode() if isinstance(content, str) else content
    try:
        if target.is_file() and target.suffix.lower() != suffix:
            with target.open("rb") as file:
                earlier = file.read(_OPENING_BYTES)
            if earlier and _opening(earlier) != _opening(data[:_OPENING_BYTES]):
                raise UserError(
                    f"{target} exists and is another kind of file, so it was left as it is. "
                    "Give another name, or delete it first."
                )
        target.write_bytes(data)
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}.") from error
    return target.resolve()


def _opening(data: bytes) -> list[bytes]:
    """A binary format's signature, a text's first line, or a table's first three headings."""
    return re.split(rb"[\x00-\x1f]", data.removeprefix(BOM_UTF8))[0].split(b",")[:3]
