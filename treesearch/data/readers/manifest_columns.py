"""What the columns of a manifest mean, under the names that people and tools give them."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from treesearch.data.cleaning.people import MAIN_PERSON
from treesearch.data.text import one_spelling
from treesearch.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame

GROUP = "group of related clips"
"""A column that is added for families, pairs and the like, whose clips stay on one side."""

# Names are matched without spaces and punctuation. Earlier spellings are preferred.
_NUMBERED = "s?(id|ids|no|nr|num|number|name|code|idx|index)?"
_SPELLINGS = {
    "path": ("(pose|keypoints?)?(file|filepath|filename)", "(media|video)(file)?(name|path)?"),
    "label": ("labels", "behaviou?r|annotation", "(class|action|activity|gesture|label)(name)?"),
    "subject": (f"subject{_NUMBERED}|participantid",),
    "fold": ("(cv|k|test)?fold(id|no|number)?",),
    "fps": ("fpsframes|framerate|framespersecond",),
    "size": ("(video|image|frame)size|resolution",),
    "width": ("(video|image|img|frame)width",),
    "height": ("(video|image|img|frame)height",),
    MAIN_PERSON: ("mainperson",),
}
_EDGES = {
    "start": "start|begin|onset|from",
    "end": "end|stop|finish|offset|to",
    "duration": "duration",
}
_UNITS = {
    "": "s|secs?|seconds?|ssmsec|(hh?)?mmss(ms)?|",
    "_ms": "ms|msec|millis(econds)?",
    "_frame": "frames?(no|num|number|idx|index|id)?",
}
_VAGUE = ("onset", "offset", "from", "to", "stop", "finish")
_TIME_WORD = re.compile("time|start|begin|onset|stop|offset|duration|(?<![a-z])end")
_TIME_LIKE = re.compile(r"[\d:;.,]+ ?([ms][a-z]*)?")
PERSON = re.compile(
    "(subj(ect)?|participant|person|performer|patient|child|kid|infant|user|actor|signer|speaker|"
    f"volunteer|individual|athlete|player|dancer|student|animal){_NUMBERED}|[ps]id"
)
_RELATED = re.compile(f"((subject|recording)?group|family|household|dyad|pair|couple){_NUMBERED}")
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false"}
_MOST_DIAGNOSES = 4


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def own_names(header: Iterable[str]) -> dict[str, str]:
    """For each column that treesearch knows, the lower-case name that it has in this header."""
    names = [name.lower() for name in header]
    spellings = dict(_SPELLINGS)
    for edge, words in _EDGES.items():
        # Without an onset, an offset is a shift.
        if not any("onset" in name for name in names):
            words = words.replace("|offset", "")
        for suffix, unit in _UNITS.items():
            time = "(time(stamp)?|t)?"
            spellings[edge + suffix] = (
                f"{time}({words}){time}(in)?({unit})",
                f"({unit})({words})",
            )
    found = {}
    for own, patterns in spellings.items():
        matches = (
            n for pattern in (own, *patterns) for n in names if re.fullmatch(pattern, squeezed(n))
        )
        if name := own if own in names else next(matches, ""):
            found[own] = name
    return found


def with_own_names(table: DataFrame) -> DataFrame:
    names = own_names(table.columns)
    edges = {own.partition("_")[0] for own in names} & _EDGES.keys()

    def is_meant(name: str) -> bool:
        # `onset` alone may be an age, and `to` a place.
        paired = "start" in edges and len(edges) > 1
        return name not in _VAGUE or (paired and any(map(_TIME_LIKE.fullmatch, table[name])))

    return table.rename(columns={name: own for own, name in names.items() if is_meant(name)})


def unused_times(table: DataFrame) -> list[str]:
    """Notes on columns that look like times and cut no scene. An error, if they should have."""
    has = {edge: any(edge + unit in table.columns for unit in _UNITS) for edge in _EDGES}
    if has["start"] and (has["end"] or has["duration"]):
        return []
    notes = []
    for name in table.columns.difference([e + unit for e in ("start", "end") for unit in _UNITS]):
        cells = set(table[name]) - {""}
        if not (cells and _TIME_WORD.search(name) and all(map(_TIME_LIKE.fullmatch, cells))):
            continue
        if has["start"] or has["end"] or table["path"].duplicated().any():
            raise UserError(
                f"the column {name!r} looks like a time, and it is not clear which. Call a "
                "scene's limits start and end, in seconds, or start_frame and end_frame. If it "
                "is neither, add both or delete it."
            )
        notes.append(f"The column {name!r} cuts no scene. If it should, give start and end.")
    return notes


def find_subjects(table: DataFrame, may_ask: bool) -> list[str]:
    """Fill in `subject` and `GROUP` from the columns that name people, and return notes."""
    notes, doubtful = [], []
    known = "subject" in table.columns and any(table["subject"])
    people = [] if known else _naming(table, PERSON)
    if people:
        # Clip by clip, `participant` and `patient_id` may say the same.
        kinds = [table[name].nunique() for name in people]
        one_meaning = len(table[people].drop_duplicates()) == min(kinds)
        binary = set(table[people[0]]) <= {"0", "1", ""} and _follows_label(table, people[0])
        if one_meaning and not binary:
            table["subject"], known = one_spelling(table.pop(people[0])), True
            notes.append(f"The column {people[0]!r} is taken as the subject.")
        else:
            doubtful = people
    for name in _naming(table, _RELATED):
        if _follows_label(table, name) or GROUP in table.columns:
            continue
        if table[name].nunique() > _MOST_DIAGNOSES:
            table[GROUP if known else "subject"], known = one_spelling(table[name]), True
            notes.append(f"Clips of one {name!r} stay on one side of a split.")
        elif not known:
            doubtful.append(name)
    if doubtful and may_ask:
        raise UserError(
            f"it is not clear whether {' or '.join(map(repr, doubtful))} tells who is in a clip. "
            "If so, rename that column to subject, and splits keep each person on one side. If "
            "not, rename it to what it holds, such as diagnosis."
        )
    return notes


def _naming(table: DataFrame, pattern: re.Pattern[str]) -> list[str]:
    return [
        name
        for name in table.columns
        if pattern.fullmatch(squeezed(name))
        and not {cell.lower() for cell in table[name]} <= {*_YES_OR_NO, ""}
    ]


def _follows_label(table: DataFrame, name: str) -> bool:
    """Whether the label tells the column's value, as it tells a diagnosis or a kind of action."""
    return "label" in table.columns and table.groupby("label")[name].nunique().max() == 1
