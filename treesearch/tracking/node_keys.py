"""Names a node's metrics by what it decides, so that it has the same key in every search."""

import re
from collections.abc import Sequence

from trainables.job import digest

_CLASSES_SHOWN, _SIDES_SHOWN, _LONGEST_NAME = 3, 2, 26


def node_key(sides: Sequence[Sequence[str]]) -> str:
    """Such as `kick shake_hands vs wave`, from the class names on each side."""
    ordered = sorted(sorted(side) for side in sides)
    key = " vs ".join(map(_side, ordered[:_SIDES_SHOWN])) + _more(ordered, _SIDES_SHOWN, " vs ")
    whole = [side.split(" ") for side in key.split(" vs ")]
    # Two nodes could otherwise be cut to the same key.
    exact = [[name.replace("_", " ") for name in side] for side in whole] == ordered
    return key if exact else f"{key} - {digest(ordered)[:6]}"


def key_part(name: str) -> str:
    """With only the characters that MLflow allows in a key."""
    return re.sub(r"[^\w-]+", "_", name).strip("_")[:_LONGEST_NAME] or "_"


def _side(names: Sequence[str]) -> str:
    return " ".join(map(key_part, names[:_CLASSES_SHOWN])) + _more(names, _CLASSES_SHOWN, " and ")


def _more(items: Sequence[object], shown: int, joint: str) -> str:
    return f"{joint}{len(items) - shown} more" if len(items) > shown else ""
