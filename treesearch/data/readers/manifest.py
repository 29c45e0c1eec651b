"""A table with one row for each clip of a user's own data."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from treesearch.data import tables
from treesearch.data.cleaning.people import MAIN_PERSON, POSITIONS
from treesearch.data.clips import Clip, Source
from treesearch.data.grouping import joined_groups
from treesearch.data.readers import annotations, pose_files, poses
from treesearch.data.readers.manifest_columns import (
    GROUP,
    find_subjects,
    own_names,
    unused_times,
    with_own_names,
)
from treesearch.data.readers.manifest_paths import PoseFileFinder
from treesearch.data.readers.pose_table import table_scenes
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import Request
from treesearch.data.readers.scenes import Scene, read_scenes
from treesearch.data.readers.table_forms import is_pose_header
from treesearch.data.readers.times import frame_range
from treesearch.data.text import natural_order, one_spelling
from treesearch.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame

_PROTOCOL = "manifest"
_OWN_COLUMNS = ("path", "label", "clip", "subject", "split", GROUP)
_SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_LISTED = {"1st": "first", "2nd": "second"}
_MOST_FOLDS = 200
_FEWEST_JOINTS = 5

Rows = dict[int, dict[str, str]]


def read(request: Request) -> Source:
    path = request.path
    is_table = path.suffix.lower() in (*tables.SUFFIXES, ".txt")
    if not request.labelled and not is_table and path.suffix.lower() in (*pose_files.SUFFIXES, ""):
        return poses.read(pose_files.SUFFIXES, request)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the manifest itself, a CSV or xlsx file.")
    return read_manifest(path, request)


def read_manifest(
    path: tables.Table, request: Request, held: Mapping[str, Recording] | None = None
) -> Source:
    """`held` has the recordings that are in memory, by their cells in the column `path`."""
    table, exported = _find_rows(path, request)
    if table is None:
        table, held = _own_scenes(path, request)
    try:
        table = with_own_names(table)
        if exported:
            table = annotations.from_export(path, table)
        for column in table.columns.intersection(["label", "subject", "fold"]):
            table[column] = one_spelling(table[column])
        notes = [*unused_times(table), *find_subjects(table, may_ask=request.labelled)]
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if request.fps is not None:
        table["fps"] = [cell or str(request.fps) for cell in table.get("fps", [""] * len(table))]
    rows: Rows = table.to_dict("index")
    finder, scenes = PoseFileFinder(path if isinstance(path, Path) else None), {}
    for number, row in rows.items():
        try:
            scenes[number] = _scene(finder, row, request.labelled, held or {})
        except UserError as error:
            raise UserError(f"{path}, row {number}: {error}") from error
    _name_scenes(path, rows, scenes)
    protocols = {}
    if request.labelled:
        protocols = {_PROTOCOL: _settle_splits(path, scenes), **_settle_folds(path, scenes)}
    source = read_scenes(request, list(scenes.values()), protocols)
    return replace(source, notes=(*notes, *source.notes))


def _find_rows(path: tables.Table, request: Request) -> tuple[DataFrame | None, bool]:
    """The table, or None if it holds poses, and whether an annotation tool exported it."""
    wanted = ("path", "label") if request.labelled else ("path",)

    def is_header(cells: list[str]) -> bool:
        return (
            _holds_poses(cells)
            or annotations.is_export(cells)
            or set(wanted) <= own_names(cells).keys()
        )

    try:
        header, rows = tables.find_table(path, is_header, f"the columns {', '.join(wanted)}")
    except tables.NoHeader:
        if not (found := annotations.elan_rows(path)):
            raise
        return tables.as_frame(path, *found), True
    if _holds_poses(header):
        return None, False
    if (table := tables.as_frame(path, header, rows)).empty:
        raise UserError(f"{path} has a header and no rows. Add one row for each clip.")
    return table, annotations.is_export(header) or "behavior type" in table.columns


def _holds_poses(header: list[str]) -> bool:
    return "path" not in map(str.lower, header) and is_pose_header(header, _FEWEST_JOINTS)


def _own_scenes(path: tables.Table, request: Request) -> tuple[DataFrame, dict[str, Recording]]:
    name = path.stem if isinstance(path, Path) else "table"
    scenes, recordings = table_scenes(path, request.layout, name)
    if request.labelled and not any(scene["label"] for scene in scenes):
        raise UserError(
            f"{path} holds poses and no labels. Add a label column, or list the file in a "
            "manifest with the columns path and label."
        )
    header = list(dict.fromkeys(key for scene in scenes for key in scene))
    rows = enumerate(([scene.get(key, "") for key in header] for scene in scenes), start=1)
    return tables.as_frame(path, header, rows), recordings


def _scene(
    finder: PoseFileFinder, row: dict[str, str], labelled: bool, held: Mapping[str, Recording]
) -> Scene:
    if not row.get("path"):
        raise UserError("path is empty. Fill it in, or delete the row.")
    side = row.get("split", "").lower() if labelled else ""
    if side and side not in _SIDES:
        raise UserError(f"split is {row['split']!r}. Give train, val or test.")
    if main := row.get(MAIN_PERSON, "").lower():
        row = row | {MAIN_PERSON: _LISTED.get(main, main)}
        if row[MAIN_PERSON] not in POSITIONS:
            raise UserError(f"{MAIN_PERSON} is {main!r}. Give one of {', '.join(POSITIONS)}.")
    place, name = held.get(row["path"]) or finder.find(row["path"]), row["path"]
    if isinstance(place, Path):
        under = PurePosixPath(os.path.relpath(place, finder.folder).replace(os.sep, "/"))
        name = str(under.with_suffix("") if under.suffix.lower() in pose_files.SUFFIXES else under)
    clip = Clip(
        row.get("clip") or name,
        label=row.get("label", ""),
        subject=row.get("subject", ""),
        splits={_PROTOCOL: _SIDES[side]} if side else {},
        columns={name: cell for name, cell in row.items() if name not in _OWN_COLUMNS},
    )
    return Scene(clip, place, *frame_range(row))


def _name_scenes(path: tables.Table, rows: Rows, scenes: dict[int, Scene]) -> None:
    """Tell the scenes of one file apart by their frames, and mark them as one recording."""
    uses = Counter(scene.place for scene in scenes.values())
    files = {place: str(number) for number, place in enumerate(uses)}
    related = [row.get(GROUP, "") for row in rows.values()]
    groups = joined_groups([], len(rows), [files[s.place] for s in scenes.values()], related)
    recordings: dict[int, str] = {}
    first_row: dict[str, int] = {}
    for (number, scene), group in zip(scenes.items(), groups.tolist(), strict=True):
        clip, shares_file = scene.clip, uses[scene.place] > 1
        if shares_file or rows[number].get(GROUP):
            clip = replace(clip, recording=recordings.setdefault(group, str(len(recordings))))
        if (
            shares_file
            and not rows[number].get("clip")
            and (scene.start, scene.end) != (None, None)
        ):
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


def _settle_splits(path: tables.Table, scenes: dict[int, Scene]) -> str:
    """Complete the split column, and return what a reader of the results should know of it."""
    sides = {n: scene.clip.splits.get(_PROTOCOL, "") for n, scene in scenes.items()}
    sides = {number: side for number, side in sides.items() if scenes[number].clip.label}
    used = set(sides.values())
    if not used & {"val", "test"}:
        return ""
    if {"", "train"} <= used:
        number = next(number for number, side in sides.items() if not side)
        raise UserError(f"{path}, row {number}: split is empty. Give train, val or test.")
    meaning = {"": "train"} if "test" in used else {"": "train", "val": "test"}
    for number, side in sides.items():
        scenes[number] = _with_sides(scenes[number], {_PROTOCOL: meaning.get(side, side)})
    if "test" in used:
        return ""
    return "The manifest has no test rows, so its val rows are the test clips."


def _settle_folds(path: tables.Table, scenes: dict[int, Scene]) -> dict[str, str]:
    """Make a protocol of each value in the fold column, which tests the rows with that value."""
    cells = {n: s.clip.columns.get("fold", "") for n, s in scenes.items() if s.clip.label}
    values = sorted(set(cells.values()) - {""}, key=natural_order)
    if not 1 < len(values) <= _MOST_FOLDS:
        return {}
    if empty := [number for number, cell in cells.items() if not cell]:
        raise UserError(f"{path}, row {empty[0]}: fold is empty. Give the fold that tests it.")
    numbered = all(map(str.isdigit, values))
    names = {value: f"fold{value if numbered else n}" for n, value in enumerate(values, start=1)}
    for number, cell in cells.items():
        sides = {name: "test" if value == cell else "train" for value, name in names.items()}
        scenes[number] = _with_sides(scenes[number], sides)
    return dict.fromkeys(names.values(), "")


def _with_sides(scene: Scene, sides: dict[str, str]) -> Scene:
    return replace(scene, clip=replace(scene.clip, splits={**scene.clip.splits, **sides}))
