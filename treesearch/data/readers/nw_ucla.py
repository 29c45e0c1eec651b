"""Northwestern-UCLA (Wang et al.): `a<action>_s<subject>_e<take>_v<view>.json`."""

import re
from pathlib import Path

import numpy as np

from treesearch.data import actions
from treesearch.data.clips import Clip, Source
from treesearch.data.readers.files import load_each
from treesearch.data.readers.request import Request
from treesearch.data.skeletons import KINECT20
from treesearch.data.text import read_json
from treesearch.errors import UserError

_NAME = re.compile(r"a(\d+)_s(\d+)_e\d+_v(\d+)", re.IGNORECASE)
_LABELS = dict(zip((1, 2, 3, 4, 5, 6, 8, 9, 11, 12), actions.NW_UCLA, strict=True))
_PROTOCOL = "xview"
_NOTE = "NW-UCLA splits cameras, not people: the same people are in training and test clips."


def read(request: Request) -> Source:
    layout = request.fixed_layout(KINECT20)
    jobs = [(_describe(request, path), path) for path in request.files(".json")]
    return Source(
        layout=layout,
        count=len(jobs),
        clips=load_each(_parse, layout, jobs),
        class_order=actions.NW_UCLA,
        protocols={_PROTOCOL: _NOTE},
    )


def _describe(request: Request, path: Path) -> Clip:
    if not (match := _NAME.match(path.name)):
        return Clip(request.clip_id(path))
    action, subject, view = map(int, match.groups())
    return Clip(
        request.clip_id(path),
        label=_LABELS.get(action, ""),
        subject=f"s{subject:02}",
        splits={_PROTOCOL: "test" if view == 3 else "train"},
    )


def _parse(path: Path) -> np.ndarray:
    try:
        return np.array(read_json(path)["skeletons"], float)
    except (KeyError, TypeError) as error:
        raise UserError(f"{path} has no list of frames under `skeletons`.") from error
