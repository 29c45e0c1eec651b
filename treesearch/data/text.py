"""Users' text files, and the order in which people expect names."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from search_spaces.user_input import read_text
from treesearch.data import limits
from treesearch.errors import UserError


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, limits.TEXT_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error


def one_spelling(cells: Iterable[str]) -> list[str]:
    """Make `Walk` and `walk.`, or `7`, `07` and `7.0`, one value, spelled as most rows do."""
    unpadded = (cell.replace("\0", "") for cell in cells)
    composed = (" ".join(unicodedata.normalize("NFC", cell).split()) for cell in unpadded)
    plain = [re.sub(r"^(\d+)\.0+$", r"\1", cell) for cell in composed]
    keys = {cell: _spelling_key(cell) for cell in set(plain)}
    spelling: dict[str, str] = {}
    for cell, _ in Counter(plain).most_common():
        spelling.setdefault(keys[cell], cell)
    return [spelling[keys[cell]] for cell in plain]


def _spelling_key(cell: str) -> str:
    """Without case, full-width letters, a number's leading zeros or a closing full stop."""
    return re.sub(r"^0+(?=\d+\.?$)|(?<=\w)\.$", "", unicodedata.normalize("NFKC", cell).casefold())


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `take2` before `take10`."""
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
