"""The exports of the annotation tools BORIS and ELAN, as the rows of a manifest."""

import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from treesearch.data import tables
from treesearch.data.readers.times import seconds
from treesearch.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame

POINT_SECONDS = 1.0
"""A point event is the scene from this long before it to this long after."""
_EVENT_KINDS = ("behavior type", "status")
_ELAN_TIMES = (r"\d\d:\d\d:\d\d\.\d{3}", r"\d+\.\d+", r"\d+")
_ELAN_OWN = re.compile("begin time|end time|duration|start|end|path$|file|fps$|subject$|split$")
_ELAN_MEDIA = re.compile(r"#(file:.*?) -- .*?(?:ms per sample: ([\d.]+))?$")


def is_export(header: list[str]) -> bool:
    names = {name.lower() for name in header}
    return (len(header) > 2 and any(name.startswith("begin time") for name in names)) or (
        "behavior" in names and not names.isdisjoint(_EVENT_KINDS)
    )


def from_export(path: tables.Table, table: DataFrame) -> DataFrame:
    """`table` has its columns under treesearch's names."""
    if kinds := [name for name in _EVENT_KINDS if name in table.columns]:
        table = _boris_events(table, kinds[0])
    elif "label" not in table.columns:
        table = _elan_tiers(table)
    media = _ELAN_MEDIA.match(next(next(tables.readings(path)), (0, [""]))[1][0])
    if "path" not in table.columns and isinstance(path, Path):
        # As if it named the video, whose pose file is then looked for.
        table["path"] = unquote(media[1]) if media else path.with_suffix(".mp4").name
    if "fps" not in table.columns and media and float(media[2] or 0):
        table["fps"] = str(round(1000 / float(media[2]), 3))
    return table


def elan_rows(path: tables.Table) -> tuple[list[str], list[tables.Row]] | None:
    """ELAN's default export has no header: the tier, times in several forms, the annotation."""
    for reading in tables.readings(path):
        rows = []
        for number, cells in reading:
            if cells[0].startswith("#"):
                continue
            if not (row := _elan_row(cells)):
                break
            rows.append((number, row))
        else:
            if rows:
                header = ["tier", "begin time", "end time", "label", "path"]
                return header[: len(rows[0][1])], rows
    return None


def _elan_row(cells: list[str]) -> list[str] | None:
    files = [cell for cell in cells if cell.lower().endswith(".eaf")]
    if len(cells) - len(files) < 4 or re.search(r"\.\w+$|^[\d:]+$", cells[0]):
        return None
    tier, *times, annotation = cells[: len(cells) - len(files)]
    for form in _ELAN_TIMES:
        if len(found := [cell for cell in times if re.fullmatch(form, cell)]) > 1:
            edges = [str(int(cell) / 1000) if cell.isdigit() else cell for cell in found[:2]]
            return [tier, *edges, annotation or tier, *files[-1:]]
    return None


def _elan_tiers(table: DataFrame) -> DataFrame:
    """With a column for each tier, a row's label is its one annotation."""
    tiers = [name for name in table.columns if not _ELAN_OWN.match(name)]
    if not tiers:
        raise UserError("no column holds the annotations. Add one called label.")
    if ((table[tiers] != "").sum(axis=1) > 1).any():
        raise UserError(f"rename the tier with the labels to label. It has {', '.join(tiers)}.")
    return table.drop(columns=tiers).assign(label=table[tiers].agg("".join, axis=1))


def _boris_events(table: DataFrame, kind: str) -> DataFrame:
    table = table.replace({"NA": "", "No focal subject": ""})
    if {"observation id", "path"} <= set(table.columns):
        videos = table.groupby("observation id")["path"].nunique()
        if videos.max() > 1:
            raise UserError(
                f"the observation {videos.idxmax()!r} counts time across several videos. Give "
                "each row the start and end within its own video, and delete `Observation id`."
            )
    kinds = table[kind].str.upper()
    if "start" not in table.columns and "time" in table.columns:
        table = _paired(table.rename(columns={"time": "start"}), kinds.to_dict())
    for number, row in table.iterrows() if {"start", "end"} <= set(table.columns) else ():
        start = seconds(row["start"], f"row {number}: the start")
        if kinds[number] == "POINT":
            start, end = start - POINT_SECONDS, start + POINT_SECONDS
        else:
            end = seconds(row["end"], f"row {number}: the stop")
        # BORIS adds an observation's offset to the video's own time.
        offset = row.get("time offset (s)") or "0"
        shift = seconds(offset.lstrip("-"), "the offset") * (1 if "-" in offset else -1)
        table.loc[number, ["start", "end"]] = [f"{max(t + shift, 0):.3f}" for t in (start, end)]
    return table


def _paired(table: DataFrame, kinds: dict[int, str]) -> DataFrame:
    """Join each START with its STOP."""
    keys = table[table.columns.intersection(["observation id", "path", "subject", "label"])]
    running: dict[tuple[str, ...], int] = {}
    ends = {}
    for number, *key in keys.itertuples(name=None):
        if kinds[number] == "POINT":
            ends[number] = ""
        elif (kinds[number] == "STOP") != (tuple(key) in running):
            raise UserError(
                f"row {number}: this {kinds[number]} has no partner. Pair it in BORIS."
            )
        elif kinds[number] == "STOP":
            ends[running.pop(tuple(key))] = table.at[number, "start"]
        else:
            running[tuple(key)] = number
    if running:
        raise UserError(f"row {min(running.values())}: this START has no STOP. Pair it in BORIS.")
    return table.loc[sorted(ends)].assign(end=[ends[number] for number in sorted(ends)])
