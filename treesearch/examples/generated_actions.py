"""Generated clips of articulated skeletons, whose classes differ in the paper's attributes."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

# Each joint's parent and its offset from it in metres, for a person at rest who faces +z.
_BODY: dict[str, tuple[str, tuple[float, float, float]]] = {
    "torso": ("torso", (0, 0, 0)),
    "neck": ("torso", (0, 0.3, 0)),
    "head": ("neck", (0, 0.2, 0)),
} | {
    f"{side}_{joint}": (parent.format(side), (x * sign, y, 0))
    for side, sign in (("left", 1), ("right", -1))
    for joint, parent, x, y in (
        ("shoulder", "neck", 0.18, 0),
        ("elbow", "{}_shoulder", 0, -0.3),
        ("hand", "{}_elbow", 0, -0.28),
        ("hip", "torso", 0.1, -0.22),
        ("knee", "{}_hip", 0, -0.44),
        ("foot", "{}_knee", 0, -0.42),
    )
}
_JOINTS = list(_BODY)
_AXES = {"forward": np.array([-1.0, 0, 0]), "sideways": np.array([0, 0, -1.0])}
_SENSOR_NOISE = 0.02
_FIDGET = 0.22

Moves = Mapping[str, tuple[float, float]]
"""For `joint direction`: the radians that it is held at, and the radians that it swings by."""


@dataclass(frozen=True, slots=True)
class Action:
    moves: Moves
    partner: Moves = field(default_factory=dict)
    lower_body: bool = False

    def attributes(self) -> dict[str, bool | None]:
        return {
            "mutual": bool(self.partner),
            "symmetric": self.partner == self.moves if self.partner else None,
            "periodic": any(swing for _, swing in self.moves.values()),
            "lower body": self.lower_body,
        }


_SHAKE = {"right_shoulder forward": (0.8, 0), "right_elbow forward": (0.7, 0.25)}
_TOUCH = {"right_shoulder forward": (0.9, 0), "right_elbow forward": (0.7, 0)}
_KICK = {"right_hip forward": (0.8, 0), "right_knee forward": (-0.3, 0)}
_RECOIL = {"torso forward": (0.2, 0)}
ACTIONS = {
    "wave": Action({"right_shoulder forward": (1.3, 0), "right_elbow sideways": (0, 0.4)}),
    "point": Action({"right_shoulder forward": (1.4, 0)}),
    "knock": Action({"right_shoulder forward": (1.1, 0), "right_elbow forward": (0.7, 0.3)}),
    "drink": Action({"right_shoulder forward": (0.9, 0), "right_elbow forward": (1.3, 0)}),
    "kick": Action(_KICK, lower_body=True),
    "lift knee": Action(
        {"right_hip forward": (0.9, 0), "right_knee forward": (-0.9, 0)}, {}, True
    ),
    "stamp": Action({"right_hip forward": (0.6, 0.25), "right_knee forward": (-0.7, 0)}, {}, True),
    "shake hands": Action(_SHAKE, _SHAKE),
    "bump fists": Action(_TOUCH, _TOUCH),
    "push": Action(_TOUCH, _RECOIL),
    "pat": Action(_SHAKE, _RECOIL),
    "kick someone": Action(_KICK, _RECOIL, lower_body=True),
}


def write_clips(folder: Path, subjects: int, takes: int, seed: int = 0) -> None:
    """Write `manifest.csv` with its .npy clips, `layout.yaml` and `attributes.csv`."""
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    rows = [["path", "label", "subject"]]
    for subject in range(subjects):
        build = random.uniform(0.75, 1.15) * random.uniform(0.9, 1.1, (len(_JOINTS), 1))
        vigour = random.uniform(0.75, 1.2)
        for name, action in ACTIONS.items():
            for _ in range(takes):
                path = f"clip{len(rows):04}.npy"
                np.save(folder / path, _clip(action, build, vigour, random))
                rows.append([path, name, f"s{subject + 1}"])
    write_table(folder / "manifest.csv", rows)
    answers = {True: "yes", False: "no", None: ""}
    table = [
        [name, *map(answers.__getitem__, a.attributes().values())] for name, a in ACTIONS.items()
    ]
    write_table(folder / "attributes.csv", [["class", *ACTIONS["wave"].attributes()], *table])
    write_layout(folder / "layout.yaml")


def write_layout(path: Path) -> None:
    layout = {
        "joints": _JOINTS,
        "bones": [[parent, joint] for joint, (parent, _) in _BODY.items() if parent != joint],
        "mirror": [[j, j.replace("left", "right")] for j in _JOINTS if j.startswith("left")],
        "center": "torso",
        "up": "y",
    }
    path.write_text(yaml.safe_dump(layout), encoding="utf-8")


def _clip(
    action: Action, build: np.ndarray, vigour: float, random: np.random.Generator
) -> np.ndarray:
    times = np.linspace(0, 1, random.integers(30, 70))
    start, length = random.uniform(0, 0.2), random.uniform(0.6, 0.8)
    phase = ((times - start) / length).clip(0, 1)
    held = np.minimum(1, 1.8 * np.sin(np.pi * phase))
    swung = held * np.sin(2 * np.pi * (random.uniform(2, 3.5) * phase + random.random()))
    people = [person(action.moves, vigour * held, vigour * swung, build, random)]
    if action.partner:
        other = person(action.partner, held, swung, build * random.uniform(0.9, 1.1), random)
        people.append(other * [-1, 1, -1] + [0, 0, random.uniform(0.9, 1.3)])
    return in_camera(np.stack(people, axis=1), random)


def in_camera(people: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As a noisy depth camera sees them, from somewhere."""
    camera = Rotation.from_euler("yx", [random.uniform(-1.2, 1.2), random.uniform(-0.15, 0.15)])
    points = people @ camera.as_matrix().T + [random.uniform(-1, 1), 0, 3]
    return (points + random.normal(0, _SENSOR_NOISE, points.shape)).astype(np.float32)


def person(
    moves: Moves,
    held: np.ndarray,
    swung: np.ndarray,
    build: np.ndarray | float,
    random: np.random.Generator,
) -> np.ndarray:
    """(frames, joints, 3), by forward kinematics from each joint's angles."""
    build = np.broadcast_to(build, (len(_JOINTS), 1))
    cycles, shifts = random.uniform(0, 1.5, (2, len(_JOINTS), 1, 3))
    times = np.linspace(0, 1, len(held))[:, None]
    angles = _FIDGET * random.random(cycles.shape) * np.sin(2 * np.pi * (cycles * times + shifts))
    for move, (hold, swing) in moves.items():
        joint, direction = move.split()
        amount = random.uniform(0.7, 1.3) * hold * held + random.uniform(0.5, 1.3) * swing * swung
        angles[_JOINTS.index(joint)] += amount[:, None] * _AXES[direction]
    turns = {"torso": Rotation.from_rotvec(angles[0])}
    places = {"torso": np.zeros((len(held), 3))}
    for number, (joint, (parent, offset)) in enumerate(_BODY.items()):
        if number:
            places[joint] = places[parent] + turns[parent].apply(build[number] * offset)
            turns[joint] = turns[parent] * Rotation.from_rotvec(angles[number])
    return np.stack(list(places.values()), axis=1)


def write_table(path: Path, rows: Sequence[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
