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
_COCO = f"nose {_by_part('eye ear shoulder elbow wrist hip knee ankle')}"
_COCO_BONES = "0-1-3 0-2-4 0-5-7-9 0-6-8-10 5-11-13-15 6-12-14-16"
COCO17 = _in_image("coco17", _COCO, _COCO_BONES, "nose")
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

OPENPOSE25B = _in_image(
    "openpose25b",
    f"{_COCO} neck head {_by_side('big_toe small_toe heel')}",
    "17-0-18 0-1-3 0-2-4 17-5-7-9 17-6-8-10 5-11-13-15 6-12-14-16 15-19-20 15-21 16-22-23 16-24",
    "neck",
)
HALPE26 = _in_image(
    "halpe26",
    f"{_COCO} head neck pelvis {_by_part('big_toe small_toe heel')}",
    "19-18-0-17 0-1-3 0-2-4 18-5-7-9 18-6-8-10 19-11-13-15 19-12-14-16 15-20-22 15-24 16-21-23 "
    "16-25",
    "neck",
)
COCO23 = _in_image(
    "coco23",
    f"{_COCO} {_by_side('big_toe small_toe heel')}",
    f"{_COCO_BONES} 15-17-18 15-19 16-20-21 16-22",
    "nose",
)
H36M17 = _skeleton(
    "h36m17",
    f"pelvis {_by_side('hip knee ankle', 'right left')} spine thorax nose head "
    + _by_side("shoulder elbow wrist"),
    "0-1-2-3 0-4-5-6 0-7-8-9-10 8-11-12-13 8-14-15-16",
    "spine",
    up="-y",
)
AZURE32 = _skeleton(
    "azure32",
    "pelvis spine_navel spine_chest neck "
    f"{_by_side('clavicle shoulder elbow wrist hand hand_tip thumb')} "
    f"{_by_side('hip knee ankle foot')} head nose {_by_side('eye ear')}",
    "0-1-2-3-26-27 2-4-5-6-7-8-9 7-10 2-11-12-13-14-15-16 14-17 0-18-19-20-21 0-22-23-24-25 "
    "27-28-29 27-30-31",
    "spine_chest",
    up="-y",
)
DREAM10 = _skeleton(
    "dream10",
    f"head shoulder_center {_by_part('shoulder elbow wrist hand')}",
    "1-0 1-2-4-6-8 1-3-5-7-9",
    "shoulder_center",
)
_SMPL = (
    f"pelvis {_by_part('hip')} spine {_by_part('knee')} spine_upper {_by_part('ankle')} chest "
    f"{_by_part('foot')} neck {_by_part('collar')} head {_by_part('shoulder elbow wrist hand')}"
)
_SMPL_BONES = "0-1-4-7-10 0-2-5-8-11 0-3-6-9-12-15 9-13-16-18-20-22 9-14-17-19-21-23"
SMPL24 = _skeleton("smpl24", _SMPL, _SMPL_BONES, "chest", up="-y")
# SMPL's joints, points on its surface, and the joints as other datasets define them.
ROMP71 = _skeleton(
    "romp71",
    f"{_SMPL} nose {_by_part('eye ear', 'right left')} {_by_side('big_toe small_toe heel')} "
    f"{_by_side('thumb index middle ring pinky')} {_by_part('hip_lsp', 'right left')} neck_lsp "
    "head_top pelvis_mpii thorax_mpii spine_extra jaw_extra head_extra "
    + " ".join(f"{joint}_h36m" for joint in H36M17.joints),
    f"{_SMPL_BONES} 15-24-25-27 24-26-28 10-29 10-30 7-31 11-32 11-33 8-34 22-35 22-36 22-37 "
    "22-38 22-39 23-40 23-41 23-42 23-43 23-44 2-45 1-46 12-47 15-48 0-49 9-50 3-51 15-52 15-53 "
    "0-54 " + " ".join(f"{54 + a}-{54 + b}" for a, b in H36M17.bones),
    "chest",
    up="-y",
)
_FINGERS = ("thumb", "index", "middle", "ring", "pinky")
HAND21 = _in_image(
    "hand21",
    "wrist " + " ".join(f"{finger}{number}" for finger in _FINGERS for number in range(1, 5)),
    "0-1-2-3-4 0-5-6-7-8 0-9-10-11-12 0-13-14-15-16 0-17-18-19-20",
    "wrist",
)


def _with_hands(name: str, body: Layout, face: int = 0) -> Layout:
    """The body's joints, then `face` numbered points, then the left hand and the right."""
    count = len(body.joints)
    joints = [*body.joints, *(f"face{number}" for number in range(face))]
    bones = [*body.bones, *((body.joints.index("nose"), count + point) for point in range(face))]
    for side in ("left", "right"):
        root = len(joints)
        joints += [f"{side}_hand_{joint}" for joint in HAND21.joints]
        bones += [(joints.index(f"{side}_wrist"), root)]
        bones += [(root + a, root + b) for a, b in HAND21.bones]
    chains = " ".join(f"{a}-{b}" for a, b in bones)
    return _in_image(name, " ".join(joints), chains, body.joints[body.center])


MEDIAPIPE75 = _with_hands("mediapipe75", MEDIAPIPE33)
OPENPOSE67 = _with_hands("openpose67", OPENPOSE25)
COCO65 = _with_hands("coco65", COCO23)
HALPE68 = _with_hands("halpe68", HALPE26)

BUILT_IN = {
    layout.name: layout
    for layout in (
        *(NTU25, KINECT20, UTD20, SBU15, AZURE32, DREAM10),
        *(COCO17, COCO23, COCO65, HALPE26, HALPE68, MEDIAPIPE33, MEDIAPIPE75, HAND21),
        *(OPENPOSE18, OPENPOSE25, OPENPOSE25B, OPENPOSE67, H36M17, SMPL24, ROMP71),
    )
}

USUAL = {
    len(layout.joints): layout
    for layout in (
        COCO17,
        OPENPOSE18,
        HAND21,
        HALPE26,
        AZURE32,
        MEDIAPIPE33,
        OPENPOSE67,
        ROMP71,
        MEDIAPIPE75,
    )
}
"""What so many joints usually are, in a file that only numbers them."""
WITH_FACE = {
    len(layout.joints): (layout, kept)
    for layout, kept in (
        (_with_hands("wholebody133", COCO23, face=68), COCO65),
        (_with_hands("halpe136", HALPE26, face=68), HALPE68),
        (_with_hands("holistic543", MEDIAPIPE33, face=468), MEDIAPIPE75),
        (_with_hands("holistic553", MEDIAPIPE33, face=478), MEDIAPIPE75),
    )
}
"""By their count of joints: what whole-body models write, and the layout of all but the face."""
