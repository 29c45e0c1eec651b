"""UTD-MHAD (Chen, Jafari and Kehtarnavaz): `a<action>_s<subject>_t<take>_skeleton.mat`."""

import re
from pathlib import Path

import numpy as np
from scipy.io.matlab import MatReadError, loadmat

from treesearch.data import actions
from treesearch.data.clips import Clip, Source
from treesearch.data.readers.files import load_each
from treesearch.data.readers.request import Request
from treesearch.data.skeletons import UTD20
from treesearch.errors import UserError

_NAME = re.compile(r"a(\d+)_s(\d+)_t\d+", re.IGNORECASE)
_PROTOCOL = "xsub"


def read(request: Request) -> Source:
    layout = request.fixed_layout(UTD20)
    other_sensors = ("_depth", "_inertial")
    paths = [path for path in request.files(".mat") if not path.stem.endswith(other_sensors)]
    return Source(
        layout=layout,
        count=len(paths),
        clips=load_each(_parse, layout, [(_describe(request, path), path) for path in paths]),
        class_order=actions.UTD_MHAD,
        protocols={_PROTOCOL: ""},
    )


def _describe(request: Request, path: Path) -> Clip:
    match = _NAME.match(path.name)
    if not match or not 1 <= int(match[1]) <= len(actions.UTD_MHAD):
        return Clip(request.clip_id(path))
    subject = int(match[2])
    return Clip(
        request.clip_id(path),
        label=actions.UTD_MHAD[int(match[1]) - 1],
        subject=f"s{subject}",
        splits={_PROTOCOL: "train" if subject % 2 else "test"},
    )


def _parse(path: Path) -> np.ndarray:
    try:
        joints = loadmat(path, variable_names=["d_skel"])["d_skel"]
    except (MatReadError, KeyError, IndexError, TypeError, NotImplementedError) as error:
        raise UserError(f"{path} is not a MATLAB file with the array d_skel.") from error
    # MATLAB drops the last axis of a clip of one frame.
    return np.moveaxis(np.atleast_3d(joints), -1, 0)
