"""Users' text files, and the order in which people expect names."""

import json
import re
from pathlib import Path
from typing import Any

from treesearch.data import limits
from treesearch.errors import UserError


def read_text(path: Path, limit: int = limits.TEXT_BYTES) -> str:
    try:
        limits.check_file(path, limit)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `take2` before `take10`."""
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
