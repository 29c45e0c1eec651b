"""SBU Kinect Interaction (Yun et al.): `s01s02/<class>/<take>/skeleton_pos.txt`."""

import re
from pathlib import Path

import numpy as np

from search_spaces.user_input import read_text
from treesearch.data import actions, limits
from treesearch.data.clips import Clip, Source
from treesearch.data.readers.files import load_each
from treesearch.data.readers.request import Request
from treesearch.data.skeletons import SBU15
from treesearch.errors import UserError

_FOLDS = {
    "fold1": "s01s02 s03s04 s05s02 s06s04",
    "fold2": "s02s03 s02s07 s03s05 s05s03",
    "fold3": "s01s03 s01s07 s07s01 s07s03",
    "fold4": "s02s01 s02s06 s03s02 s03s06",
    "fold5": "s04s02 s04s03 s04s06 s06s02 s06s03",
}
_NOTE = "SBU's folds split pairs, not people: the same people are in training and test clips."
_PATH = re.compile(r"(s\d\ds\d\d)/0([1-8])/[^/]+/[^/]+$")
# The files scale each axis differently. This is the authors' way back to one scale, with y up.
_SCALE, _OFFSET = np.array([-2560, -1920, 1280]), np.array([1280, 960, 0])


def read(request: Request) -> Source:
    layout = request.fixed_layout(SBU15)
    jobs = [(_describe(request, path), path) for path in request.files("skeleton_pos.txt")]
    performers = {person for clip, _ in jobs for person in re.findall(r"s\d\d", clip.subject)}
    return Source(
        layout=layout,
        count=len(jobs),
        clips=load_each(_parse, layout, jobs),
        class_order=actions.SBU,
        protocols=dict.fromkeys(_FOLDS, _NOTE),
        performers=len(performers),
    )


def _describe(request: Request, path: Path) -> Clip:
    if not (match := _PATH.search(path.absolute().as_posix().lower())):
        return Clip(request.clip_id(path))
    pair, action = match.groups()
    splits = {fold: "test" if pair in pairs else "train" for fold, pairs in _FOLDS.items()}
    label = actions.SBU[int(action) - 1]
    return Clip(request.clip_id(path), label=label, subject=pair, splits=splits)


def _parse(path: Path) -> np.ndarray:
    rows = [
        line.replace(",", " ").split() for line in read_text(path, limits.TEXT_BYTES).splitlines()
    ]
    if any(len(row) not in (0, 91) for row in rows):
        raise UserError(f"Each row of {path} must hold a frame number and 90 values.")
    raw = np.array([row[1:] for row in rows if row], float).reshape(-1, 2, 15, 3)
    return np.where((raw == 0).all(axis=-1, keepdims=True), np.nan, raw * _SCALE + _OFFSET)
