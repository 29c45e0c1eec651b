"""The built-in layouts."""

from itertools import pairwise

from treesearch.data.layout import Layout


def _skeleton(
    name: str,
    joints: str,
    chains: str,
    center: str,
    up: str = "y",
    axes: tuple[str, ...] = ("x", "y", "z"),
) -> Layout:
    """Build a layout from joint names and from chains of joint numbers such as `1-0-12`."""
    names = tuple(joints.split())
    return Layout(
        name=name,
        joints=names,
        bones=tuple(
            bone for chain in chains.split() for bone in pairwise(map(int, chain.split("-")))
        ),
        mirror=tuple(
            (index, names.index(joint.replace("left", "right")))
            for index, joint in enumerate(names)
            if "left" in joint
        ),
        center=names.index(center),
        up=up,
        axes=axes,
    )


def _in_image(name: str, joints: str, chains: str, center: str) -> Layout:
    return _skeleton(name, joints, chains, center, up="-y", axes=("x", "y", "confidence"))


def _by_side(parts: str, sides: str = "left right") -> str:
    return " ".join(f"{side}_{part}" for side in sides.split() for part in parts.split())


def _by_part(parts: str, sides: str = "left right") -> str:
    return " ".join(_by_side(part, sides) for part in parts.split())


_KINECT_LIMBS = f"{_by_side('shoulder elbow wrist hand')} {_by_side('hip knee ankle foot')}"
_OPENPOSE_TOP = f"nose neck {_by_side('shoulder elbow wrist', 'right left')}"
_OPENPOSE_REST = f"{_by_side('hip knee ankle', 'right left')} {_by_part('eye ear', 'right left')}"

NTU25 = _skeleton(
    "ntu25",
    f"spine_base spine_mid neck head {_KINECT_LIMBS} spine_shoulder {_by_side('hand_tip thumb')}",
    "20-1-0 20-2-3 20-4-5-6-7-22-21 20-8-9-10-11-24-23 0-12-13-14-15 0-16-17-18-19",
    "spine_shoulder",
)
KINECT20 = _skeleton(
    "kinect20",
    f"hip_center spine shoulder_center head {_KINECT_LIMBS}",
    "2-1-0 2-3 2-4-5-6-7 2-8-9-10-11 0-12-13-14-15 0-16-17-18-19",
    "shoulder_center",
)
UTD20 = _skeleton(
    "utd20",
    f"head shoulder_center spine hip_center {_KINECT_LIMBS}",
    "1-0 1-2-3 1-4-5-6-7 1-8-9-10-11 3-12-13-14-15 3-16-17-18-19",
    "spine",
)
SBU15 = _skeleton(
    "sbu15",
    f"head neck torso {_by_side('shoulder elbow hand')} {_by_side('hip knee foot')}",
    "2-1-0 2-3-4-5 2-6-7-8 2-9-10-11 2-12-13-14",
    "torso",
)
COCO17 = _in_image(
    "coco17",
    f"nose {_by_part('eye ear shoulder elbow wrist hip knee ankle')}",
    "0-1-3 0-2-4 0-5-7-9 0-6-8-10 5-11-13-15 6-12-14-16",
    "nose",
)
OPENPOSE18 = _in_image(
    "openpose18",
    f"{_OPENPOSE_TOP} {_OPENPOSE_REST}",
    "1-0 0-14-16 0-15-17 1-2-3-4 1-5-6-7 2-8-9-10 5-11-12-13",
    "neck",
)
OPENPOSE25 = _in_image(
    "openpose25",
    f"{_OPENPOSE_TOP} mid_hip {_OPENPOSE_REST} {_by_side('big_toe small_toe heel')}",
    "1-0 0-15-17 0-16-18 1-2-3-4 1-5-6-7 1-8 8-9-10-11 8-12-13-14 11-22-23 11-24 14-19-20 14-21",
    "neck",
)
MEDIAPIPE33 = _in_image(
    "mediapipe33",
    f"nose {_by_side('eye_inner eye eye_outer')} left_ear right_ear mouth_left mouth_right "
    + _by_part("shoulder elbow wrist pinky index thumb hip knee ankle heel foot_index"),
    "0-1-2-3-7 0-4-5-6-8 9-10 11-12 23-24 11-13-15 12-14-16 15-17-19-15 16-18-20-16 15-21 16-22 "
    "11-23-25-27 12-24-26-28 27-29-31-27 28-30-32-28 "
    # MediaPipe leaves face, mouth and body apart. These links make one graph of them.
    "0-9 0-10 0-11 0-12",
    "nose",
)

BUILT_IN = {
    layout.name: layout
    for layout in (NTU25, KINECT20, UTD20, SBU15, COCO17, OPENPOSE18, OPENPOSE25, MEDIAPIPE33)
}
