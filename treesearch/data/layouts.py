"""Finding the layout that a user names, and checking data against it."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import yaml
from pydantic import BaseModel, ValidationError

from search_spaces.user_input import check_count, read_text
from treesearch.data import limits
from treesearch.data.cleaning.raw_clips import LayoutMismatch
from treesearch.data.layout import Layout
from treesearch.data.skeletons import BUILT_IN
from treesearch.errors import UserError

AXES = {
    "xy": ("x", "y"),
    "xyc": ("x", "y", "confidence"),
    "xyz": ("x", "y", "z"),
    "xyzc": ("x", "y", "z", "confidence"),
}
_UPS = ("y", "-y", "z", "-z")
_ALIASES = {
    "ntu": "ntu25",
    "kinectv2": "ntu25",
    "kinect25": "ntu25",
    "kinectv1": "kinect20",
    "coco": "coco17",
    "body25": "openpose25",
    "body25b": "openpose25b",
    "h36m": "h36m17",
    "halpe": "halpe26",
    "halpe136": "halpe68",
    "wholebody": "coco65",
    "wholebody133": "coco65",
    "holistic": "mediapipe75",
    "hand": "hand21",
    "azurekinect": "azure32",
    "mediapipe": "mediapipe33",
    "sbu": "sbu15",
}


class _LayoutFile(BaseModel):
    name: str = ""
    joints: list[str]
    bones: list[tuple[str, str]]
    mirror: list[tuple[str, str]] = []
    center: str
    up: str = "y"
    axes: list[str] = ["x", "y", "z"]


def load_layout(name_or_yaml: str | Path) -> Layout:
    """A YAML file, or a built-in layout, perhaps with other axes or `up`: `coco17:xyz:z`."""
    name, *changes = str(name_or_yaml).lower().split(":")
    if layout := built_in(name):
        for change in filter(None, changes):
            if change not in (*AXES, *_UPS):
                choices = ", ".join((*AXES, *_UPS))
                raise UserError(f"{name_or_yaml}: after the colon, give one of {choices}.")
            layout = (
                replace(layout, axes=AXES[change])
                if change in AXES
                else replace(layout, up=change)
            )
        if layout.up[-1] not in layout.axes:
            raise UserError(f"{name_or_yaml}: z cannot point up in 2D. Add :xyz, or give y or -y.")
        return layout
    path = Path(name_or_yaml).expanduser()
    if not path.is_file():
        raise UserError(
            f"The layout {str(name_or_yaml)!r} is neither a file nor built in. "
            f"Give a YAML file or one of {', '.join(BUILT_IN)}."
        )
    text = read_text(path, limits.LAYOUT_BYTES)
    try:
        return _resolved(_parsed(text), path.stem)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def names_up(name: str) -> bool:
    return not set(name.lower().split(":")[1:]).isdisjoint(_UPS)


def built_in(name: str) -> Layout | None:
    key = re.sub(r"[-_ ]", "", name.lower())
    return BUILT_IN.get(_ALIASES.get(key, key))


def mismatch(found: Layout | str, wanted: Layout) -> LayoutMismatch:
    return LayoutMismatch(
        f"The data has the layout {found}, but {wanted} is asked for. "
        "Use the data's own layout, or a model trained on it."
    )


def _parsed(text: str) -> _LayoutFile:
    try:
        # The base loader keeps every value as text, so a joint may be called `no` or `1`.
        fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"This is not valid YAML. {error}") from error
    if not isinstance(fields, dict):
        raise UserError("A layout needs the keys joints, bones and center.")
    fields = {key.lower(): value for key, value in fields.items() if value != ""}
    keys = list(_LayoutFile.model_fields)
    for key in fields:
        if key not in keys:
            raise UserError(f"Unknown key {key!r}. {_suggestion(key, keys)}")
    try:
        return _LayoutFile.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise UserError(
            f"{'.'.join(map(str, first['loc']))}: {first['msg']}. `joints` is a list of names, "
            "`bones` and `mirror` are lists of pairs of them, and `center` is one of them."
        ) from None


def _resolved(file: _LayoutFile, default_name: str) -> Layout:
    check_count(len(file.joints), limits.JOINTS, "joints", "Leave some out.")
    names = [joint.casefold() for joint in file.joints]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"joints: {repeated[0]!r} is listed twice. Give each its own name.")

    def index(joint: str, key: str) -> int:
        if joint.casefold() not in names:
            raise UserError(f"{key}: {joint!r} is not a joint. {_suggestion(joint, file.joints)}")
        return names.index(joint.casefold())

    axes, up = tuple(axis.lower() for axis in file.axes), file.up.lower().removeprefix("+")
    if axes not in AXES.values():
        choices = " or ".join(f"[{', '.join(choice)}]" for choice in AXES.values())
        raise UserError(f"axes: give {choices}.")
    if up not in _UPS or up[-1] not in axes:
        raise UserError(f"up: {file.up!r} cannot point up. Give y or -y, or in 3D z or -z.")
    mirror = tuple((index(a, "mirror"), index(b, "mirror")) for a, b in file.mirror)
    if len({joint for pair in mirror for joint in pair}) < 2 * len(mirror):
        raise UserError("mirror: a joint is listed twice. List each [left, right] pair once.")
    return Layout(
        name=file.name or default_name,
        joints=tuple(file.joints),
        bones=tuple((index(a, "bones"), index(b, "bones")) for a, b in file.bones),
        mirror=mirror,
        center=index(file.center, "center"),
        up=up,
        axes=axes,
    )


def _suggestion(word: str, choices: list[str]) -> str:
    close = get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(choices)}."
