"""A table with one row for each clip of a user's own data."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from treesearch.data import tables
from treesearch.data.cleaning.people import MAIN_PERSON, POSITIONS
from treesearch.data.clips import Clip, Source
from treesearch.data.readers import pose_files, poses
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import Request
from treesearch.data.readers.scenes import Scene, read_scenes
from treesearch.data.readers.times import frame_range
from treesearch.errors import UserError

_PROTOCOL = "manifest"
_OWN_COLUMNS = ("path", "label", "clip", "subject", "split")
# Taken for covariates, these columns would silently leave subjects mixed or scenes uncut.
_SPELLINGS = {
    MAIN_PERSON: r"main[ -]?person",
    "subject": r"subjects|(subject|participant)[ _-]?id",
    **{f"{edge}_frame": rf"{edge}[ -]?frame|frame[ _-]?{edge}" for edge in ("start", "end")},
    **{edge: rf"{edge}[ _-]?\(?(time|s|sec|seconds)\)?" for edge in ("start", "end")},
}
_SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_LISTED = {"1st": "first", "2nd": "second"}

Rows = dict[int, dict[str, str]]


def read(request: Request) -> Source:
    path = request.path
    if not request.labelled and path.suffix.lower() in (".npy", ".json", ".skeleton", ""):
        return poses.read(pose_files.SUFFIXES, request)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the manifest itself, a CSV or xlsx file.")
    return read_manifest(path, path.parent, request)


def read_manifest(
    path: tables.Table, folder: Path, request: Request, held: Mapping[str, Recording] = {}
) -> Source:
    """Paths start from `folder`, or else are keys of `held`."""
    wanted = {"path", "label"} if request.labelled else {"path"}
    found = tables.find_table(
        path, lambda cells: wanted <= {cell.lower() for cell in cells}, "the columns path, label"
    )
    table = tables.as_frame(path, *found)
    if table.empty:
        raise UserError(f"{path} has a header and no rows. Add one row for each clip.")
    for own, spelling in _SPELLINGS.items():
        written = [name for name in table.columns if re.fullmatch(spelling, name)]
        if written and own not in table.columns:
            table = table.rename(columns={written[0]: own})
    for column in table.columns.intersection(["label", "subject"]):
        table[column] = _one_spelling(table[column])
    rows: Rows = table.to_dict("index")
    scenes = {}
    for number, row in rows.items():
        try:
            scenes[number] = _scene(folder, row, request.labelled, held)
        except UserError as error:
            raise UserError(f"{path}, row {number}: {error}") from error
    _name_scenes(path, rows, scenes)
    protocols = {_PROTOCOL: _settle_splits(path, scenes)} if request.labelled else {}
    return read_scenes(request, list(scenes.values()), protocols)


def _one_spelling(cells: Iterable[str]) -> list[str]:
    """Make `Walk` and `walk`, or `7`, `07` and `7.0`, one value, spelled as most rows spell it."""
    plain = [re.sub(r"^(\d+)\.0+$", r"\1", " ".join(cell.split())) for cell in cells]
    keys = {cell: re.sub(r"^0+(?=\d+$)", "", cell.casefold()) for cell in set(plain)}
    spelling: dict[str, str] = {}
    for cell, _ in Counter(plain).most_common():
        spelling.setdefault(keys[cell], cell)
    return [spelling[keys[cell]] for cell in plain]


def _scene(
    folder: Path, row: dict[str, str], labelled: bool, held: Mapping[str, Recording]
) -> Scene:
    if not row["path"]:
        raise UserError("path is empty. Fill it in, or delete the row.")
    side = row.get("split", "").lower() if labelled else ""
    if side and side not in _SIDES:
        raise UserError(f"split is {row['split']!r}. Give train, val or test.")
    if main := row.get(MAIN_PERSON, "").lower():
        row = row | {MAIN_PERSON: _LISTED.get(main, main)}
        if row[MAIN_PERSON] not in POSITIONS:
            raise UserError(f"{MAIN_PERSON} is {main!r}. Give one of {', '.join(POSITIONS)}.")
    written = PurePosixPath(row["path"].replace("\\", "/"))
    path = _locate(folder, written)
    under = PurePosixPath(os.path.relpath(path, folder).replace(os.sep, "/"))
    if under.suffix.lower() in pose_files.SUFFIXES:
        under = under.with_suffix("")
    clip = Clip(
        row.get("clip") or str(under),
        label=row.get("label", ""),
        subject=row.get("subject", ""),
        splits={_PROTOCOL: _SIDES[side]} if side else {},
        columns={name: cell for name, cell in row.items() if name not in _OWN_COLUMNS},
    )
    return Scene(clip, held.get(row["path"], path), *frame_range(row))


def _locate(folder: Path, written: PurePosixPath) -> Path:
    """Find a file as the computer that wrote the manifest would have."""
    path = folder / os.path.expanduser(written)  # noqa: PTH111 (leaves `~name` alone)
    if os.path.exists(path):  # noqa: PTH110 (false for a name that is too long)
        return path
    parts = written.parts
    # Of a path on another computer's drive, the longest ending that is beside the manifest.
    starts = range(1, len(parts)) if PureWindowsPath(written).drive else range(1)
    found = (_ignoring_case(folder, parts[start:]) for start in starts)
    return next(filter(None, found), path)


def _ignoring_case(folder: Path, parts: tuple[str, ...]) -> Path | None:
    for part in parts:
        if not os.path.exists(folder / part):  # noqa: PTH110
            names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
            matches = [name for name in names if name.casefold() == part.casefold()]
            if len(matches) != 1:
                return None
            part = matches[0]
        folder = folder / part
    return folder


def _name_scenes(path: Path, rows: Rows, scenes: dict[int, Scene]) -> None:
    """Tell the scenes of one file apart by their frames, and mark them as one recording."""
    uses = Counter(scene.place for scene in scenes.values())
    recordings: dict[Path, str] = {}
    first_row: dict[str, int] = {}
    for number, scene in scenes.items():
        clip = scene.clip
        if uses[scene.place] > 1:
            clip = replace(
                clip, recording=recordings.setdefault(scene.place, str(len(recordings)))
            )
            if not rows[number].get("clip") and (scene.start, scene.end) != (None, None):
                clip = replace(clip, id=f"{clip.id}@{scene.start or 0}-{scene.end or ''}")
            scenes[number] = replace(scene, clip=clip)
        if (first := first_row.setdefault(clip.id, number)) != number:
            other = scenes[first]
            same = (other.place, other.start, other.end) == (scene.place, scene.start, scene.end)
            if not (same and rows[first] == rows[number]):
                raise UserError(
                    f"{path}: rows {first} and {number} are both the clip {clip.id!r}. "
                    "Delete one, or give each its own name in a clip column."
                )


def _settle_splits(path: Path, scenes: dict[int, Scene]) -> str:
    """Complete the split column, and return what a reader of the results should know of it."""
    sides = {n: scene.clip.splits.get(_PROTOCOL, "") for n, scene in scenes.items()}
    sides = {number: side for number, side in sides.items() if scenes[number].clip.label}
    used = set(sides.values())
    if not used & {"val", "test"}:
        return ""
    if {"", "train"} <= used:
        number = next(number for number, side in sides.items() if not side)
        raise UserError(f"{path}, row {number}: split is empty. Give train, val or test.")
    notes = []
    meaning = {"": "train"}
    if "test" not in used:
        meaning["val"] = "test"
        notes.append("The manifest has no test rows, so its val rows are the test clips.")
    subjects: dict[bool, set[str]] = {True: set(), False: set()}
    for number, side in sides.items():
        side, scene = meaning.get(side, side), scenes[number]
        scenes[number] = replace(scene, clip=replace(scene.clip, splits={_PROTOCOL: side}))
        subjects[side == "test"].add(scene.clip.subject)
    if shared := (subjects[True] & subjects[False]) - {""}:
        notes.append(f"The manifest puts {len(shared)} subjects in both training and test clips.")
    return " ".join(notes)
