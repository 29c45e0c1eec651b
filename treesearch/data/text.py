"""Users' text files, and the order in which people expect names."""

import json
import re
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


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `take2` before `take10`."""
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
