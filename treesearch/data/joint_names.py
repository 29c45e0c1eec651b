"""Recognising a joint under the names that different tools give it."""

import re
from functools import lru_cache

from treesearch.data.layout import Layout

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
_FILLERS = {"landmark", "lm", "joint", "keypoint", "kp", "point", "pose", "pos", "position", "j"}
_FILLERS |= {"landmarks", "keypoints", "kpt", "type"}
_SPELLINGS = {"l": "left", "r": "right", "sholder": "shoulder", "centre": "center"}
_SIDE = re.compile("left|right")
_SYNONYMS = {"midspine": "spinemid", "spinemiddle": "spinemid", "midspain": "spinemid"}

_SHOULDERS, _HIPS = "leftshoulder+rightshoulder", "lefthip+righthip"
# Each line: joints that stand in for one another, the best first; then others that stand in for
# them. `+` is the midpoint.
_CENTRAL = (
    ("head nose", "leftear+rightear"),
    ("spineshoulder shouldercenter neck thorax", _SHOULDERS),
    ("spinemid spine torso spinenavel", f"{_SHOULDERS}+{_HIPS}"),
    ("spinebase hipcenter midhip pelvis hips", _HIPS),
)
_SIDED = (
    ("hand wrist", ""),
    ("handtip index", "hand wrist"),
    ("thumb pinky", "hand wrist"),
    ("foot footindex bigtoe toes smalltoe", "ankle"),
    ("ankle heel", "foot"),
)
_STAND_INS = {
    side + joint: [side + other for other in f"{alike} {others}".split()]
    for sides, table in (([""], _CENTRAL), (["left", "right"], _SIDED))
    for side in sides
    for alike, others in table
    for joint in alike.split()
}


def words_in(name: str) -> list[str]:
    """`LeftWrist_x` as left, wrist, x."""
    return [word.lower() for word in _WORDS.findall(name)]


@lru_cache(maxsize=4096)
def joint_key(name: str) -> str:
    """One spelling for `left_hand_tip`, `HandTipLeft` and `L hand tip`."""
    words = words_in(name)
    words = [word for word in words if word not in _FILLERS] or words
    if len(words) == 2 and words[0] in ("l", "p", "k") and words[1].isdigit():
        return str(int(words[1]))  # Landmark, point or keypoint.
    text = "".join(_SPELLINGS.get(word, word) for word in words)
    part = _SIDE.sub("", text)
    return "".join(_SIDE.findall(text)) + _SYNONYMS.get(part, part)


def places(layout: Layout) -> dict[str, int]:
    return {joint_key(name): number for number, name in enumerate(layout.joints)}


@lru_cache(maxsize=64)
def namesakes(wanted: Layout, given: Layout) -> dict[int, tuple[int, ...]]:
    """For each joint of `wanted` that `given` can supply, the joints whose mean stands for it."""
    known, found = places(given), {}
    for joint, key in enumerate(map(joint_key, wanted.joints)):
        for choice in (key, *_STAND_INS.get(key, ())):
            if set(parts := choice.split("+")) <= known.keys():
                found[joint] = tuple(known[part] for part in parts)
                break
    return found
