"""Frame numbers from the names of images, or of files that hold one frame each."""

import re
from collections.abc import Sequence
from typing import Any

from treesearch.data import limits
from treesearch.errors import UserError

_EXTENSION = re.compile(r"\.[a-z]\w{1,4}$", re.IGNORECASE)
_NUMBER = re.compile(r"(\d{1,30})")
_MOMENT = re.compile(r"\d{1,2}([-_:.])\d\d\1\d\d|\d\dh\d\dm\d\d|\d{8}[-_T ]\d{6}|^\D*\d+\.\d+\D*$")
_FRACTION = re.compile(r"\.(\d+)(?=\D*$)")


def frame_numbers(names: Sequence[str]) -> list[int]:
    """The one number that differs between the names. Names that are times are counted in order."""
    stems = [_EXTENSION.sub("", re.split(r"[\\/]", name)[-1]) for name in names]
    parts = {stem: _NUMBER.split(stem) for stem in stems}
    if unnumbered := [stem for stem, split in parts.items() if len(split) == 1]:
        raise UserError(f"The name {unnumbered[0]!r} has no frame number. Number the frames.")
    first = parts[stems[0]]
    other = next((stem for stem, split in parts.items() if split[::2] != first[::2]), None)
    if other is None:
        numbers = {stem: [int(number) for number in split[1::2]] for stem, split in parts.items()}
        varying = [
            n for n, own in enumerate(zip(*numbers.values(), strict=True)) if len(set(own)) > 1
        ]
        field = varying[-1] if varying else -1
        timed = (
            len(varying) > 1
            or _FRACTION.search(stems[0])
            or numbers[stems[-1]][field] > limits.FRAMES
        )
        if timed and (len(varying) < 2 or _MOMENT.search(stems[0])):
            return ranks([_moment(stem) for stem in stems])
        if len(varying) < 2:
            return [numbers[stem][field] for stem in stems]
        other = next(s for s in stems if numbers[s][varying[0]] != numbers[stems[0]][varying[0]])
    raise UserError(
        f"The frames {stems[0]!r} and {other!r} seem to be of two videos. Give each video a file "
        "or a folder of its own."
    )


def ranks(values: Sequence[Any]) -> list[int]:
    rank = {value: number for number, value in enumerate(sorted(set(values)))}
    return [rank[value] for value in values]


def _moment(stem: str) -> tuple[int, ...]:
    padded = _FRACTION.sub(lambda match: f".{match[1]:0<12}", stem)
    return tuple(map(int, _NUMBER.findall(padded)))
