"""The cells of a manifest row that say when its scene starts and ends."""

import re
from collections.abc import Mapping

from treesearch.data.tables import THOUSANDS, whole_number
from treesearch.errors import UserError

_NUMBER = r"(?:\d{1,12}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")


def is_time(cell: str) -> bool:
    return bool(re.fullmatch(_NUMBER, cell) or _CLOCK.fullmatch(cell))


def frame_range(row: Mapping[str, str]) -> tuple[int | None, int | None]:
    """A scene's first frame and the first frame after it. None is the recording's own limit."""
    start, end = _frame(row, "start"), _frame(row, "end")
    if end is None and start is not None and (length := _frame(row, "duration")) is not None:
        end = start + length
    if end is not None and end <= (start or 0):
        raise UserError(f"the scene ends at frame {end}, which is not after its start. Fix `end`.")
    return start, end


def _frame(row: Mapping[str, str], edge: str) -> int | None:
    if frame := row.get(f"{edge}_frame"):
        return whole_number(frame, f"{edge}_frame")
    if (time := seconds_at(row, edge)) is None:
        return None
    if not row.get("fps"):
        raise UserError(
            f"{edge} is a time, and there is no frame rate. Add an fps column or --fps, or count "
            "frames in start_frame and end_frame."
        )
    return round(time * frame_rate(row["fps"]))


def seconds_at(row: Mapping[str, str], edge: str) -> float | None:
    if time := row.get(edge):
        return seconds(time, edge)
    if time := row.get(f"{edge}_ms"):
        return _number(time, f"{edge}_ms", "milliseconds") / 1000
    return None


def frame_rate(text: str) -> float:
    if not (fps := _number(text, "fps", "the frames per second, such as 29.97")):
        raise UserError("fps is 0. Give the frames per second, such as 29.97.")
    return fps


def seconds(text: str, column: str) -> float:
    if not (clock := _CLOCK.fullmatch(text)):
        return _number(text, column, "seconds, mm:ss or h:mm:ss")
    hours, minutes, rest = (float(part.replace(",", ".")) for part in clock.groups("0"))
    if hours and clock[3] == "00" and len(clock[1]) == 2:
        # A spreadsheet reads a typed 1:30 as half past one and saves it as 01:30:00.
        raise UserError(
            f"{column} is {text!r}, which may be minutes and seconds that a spreadsheet turned "
            "into hours and minutes. Give seconds."
        )
    return 3600 * hours + 60 * minutes + rest


def _number(text: str, column: str, expected: str) -> float:
    if not re.fullmatch(_NUMBER, text):
        raise UserError(f"{column} is {text!r}. Give {expected}.")
    if column != "fps" and THOUSANDS.fullmatch(text):
        raise UserError(
            f"{column} is {text!r}, where the comma may mark decimals or thousands. "
            "Use a decimal point and no separator for thousands."
        )
    return float(text.replace(",", "."))
