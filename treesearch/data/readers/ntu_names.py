"""What an NTU RGB+D clip name such as S001C002P003R002A013 tells: action, performer, splits."""

import re
from functools import cache

from treesearch.data import actions
from treesearch.data.clips import Clip

_NAME = re.compile(r"S(\d{3})C(\d{3})P(\d{3})R\d{3}A(\d{3})", re.IGNORECASE)
_PLAIN_ENDING = re.compile(r"(_rgb)?(\.\w+)?")
_TRAINING_PERFORMERS = frozenset(
    {1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38}
    | {45, 46, 47, 49, 50, 52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83}
    | {84, 85, 86, 89, 91, 92, 93, 94, 95, 97, 98, 100, 103}
)
MUTUAL = (*range(50, 61), *range(106, 121))
_CAMERAS = "xview splits cameras, not people: the same people are in training and test clips."
_SETUPS = "xset splits camera setups, not people: some are in both training and test clips."
PROTOCOLS = {
    "xsub": "",
    "xview": _CAMERAS,
    "xset": _SETUPS,
    "ntu60-xsub": "",
    "mutual11-xsub": "",
    "mutual11-xview": _CAMERAS,
    "mutual26-xsub": "",
    "mutual26-xset": _SETUPS,
}


def describe(name: str) -> Clip | None:
    """The clip, without keypoints, that a file or clip name stands for."""
    match = _NAME.search(name)
    if not match:
        return None
    setup, camera, performer, action = map(int, match.groups())
    if not 1 <= action <= len(actions.NTU):
        return None
    return Clip(
        match[0].upper() if _PLAIN_ENDING.fullmatch(name, match.end()) else name,
        label=actions.NTU[action - 1],
        subject=f"P{performer:03}",
        splits=_splits(
            performer in _TRAINING_PERFORMERS,
            camera != 1,
            setup % 2 == 0,
            action <= 60,
            action in MUTUAL,
        ),
    )


@cache
def _splits(xsub: bool, xview: bool, xset: bool, in_ntu60: bool, mutual: bool) -> dict[str, str]:
    trains = {"xsub": xsub, "xset": xset}
    if in_ntu60:
        trains |= {"xview": xview, "ntu60-xsub": xsub}
    if mutual:
        trains |= {"mutual26-xsub": xsub, "mutual26-xset": xset}
    if mutual and in_ntu60:
        trains |= {"mutual11-xsub": xsub, "mutual11-xview": xview}
    return {protocol: "train" if train else "test" for protocol, train in trains.items()}
