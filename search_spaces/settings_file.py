"""YAML settings as people type them: keys in any case, dotted or nested, and values as text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from search_spaces.user_input import UserError, read_text

_NOTHING = ("", "~", "null")


def read_settings(path: Path, most_bytes: int) -> dict[str, Any] | None:
    """None if the file holds nothing but comments."""
    fields = parsed(read_text(path, most_bytes), str(path))
    if not isinstance(fields, dict | None):
        raise UserError(f"{path} must hold `key: value` lines.")
    return fields and normalized(fields)


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for the spec to type: YAML itself reads `off` as false, and a
    class called `01` as a number."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"The key {twice[0]!r} is given twice. Keep one.")
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # A few of them can stand for gigabytes.
            raise yaml.YAMLError("Aliases (*name) are not read. Write the value out.")
        return super().compose_node(parent, index)


def parsed(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, with any password.
        line = f", at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin} is not valid YAML{line}: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{origin} is not valid YAML. {error}") from None


def normalized(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Keys in lower case with dots unfolded, and the words for nothing as None."""
    nested: dict[str, Any] = {}
    for key, value in fields.items():
        if isinstance(value, Mapping):
            value = normalized(value)
        elif isinstance(value, str) and value.lower() in _NOTHING:
            value = None
        for part in reversed(key.strip().lower().replace("-", "_").split(".")):
            value = {part: value}
        nested = laid_over(nested, value)
    return nested


def laid_over(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        old = base.get(key)
        whole_range = isinstance(value, dict) and is_range(value)
        if isinstance(old, dict) and isinstance(value, dict) and not whole_range:
            value = laid_over(old, value)
        elif isinstance(old, dict) and value is None:
            value = old  # A section's heading with nothing under it.
        merged[key] = value
    return merged


def is_range(value: dict[str, Any]) -> bool:
    return "low" in value and "high" in value
