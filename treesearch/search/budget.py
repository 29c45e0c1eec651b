"""Wall-clock budgets."""

import re
import time

from dashboards.durations import duration
from treesearch.errors import UserError

LONGEST_SECONDS = 60 * 86400
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(
    r"(\d{1,9}(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
)

# Starting Ray and the workers, and writing the results.
_OVERHEAD_SECONDS = 20
_FOLD_SECONDS = 5
_CLIP_SECONDS = 0.001


def parse_budget(text: str) -> float:
    """Seconds, from text such as `90s`, `10m` or `1h30m`."""
    plain = text.strip().lower()
    if not plain or _PART.sub("", plain):
        raise UserError(
            f"budget: {text!r} is not a length of time. Write it as 90s, 10m or 1h30m."
        )
    seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in _PART.findall(plain))
    if seconds > LONGEST_SECONDS:
        raise UserError(f"budget: {text!r} is over the limit of 60 days.")
    return seconds


def check_budget(seconds: float, clips: int, folds: int, used: float = 0.0) -> None:
    """Refuse a budget in which no machine could train anything."""
    least = used + _OVERHEAD_SECONDS + folds * (_FOLD_SECONDS + clips * _CLIP_SECONDS)
    if seconds < least:
        spent = f", with {duration(used)} of it used," if used else ""
        raise UserError(
            f"A budget of {duration(seconds)}{spent} is too small to train anything on this "
            f"data. Give --budget {duration(least + 1)} or more."
        )


class Clock:
    """The seconds of its budget that a search has used, earlier runs of it included."""

    def __init__(self) -> None:
        self._zero = time.monotonic()

    def add_earlier_runs(self, seconds: float) -> None:
        self._zero -= seconds

    @property
    def used(self) -> float:
        return time.monotonic() - self._zero

    def monotonic_at(self, used: float) -> float:
        return self._zero + used
