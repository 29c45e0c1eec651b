"""A generated study, with two people in the room. It stands for no real person or condition."""

from pathlib import Path

import numpy as np

from treesearch.examples.generated_actions import in_camera, person, write_layout, write_table

FPS, SCENE_SECONDS = 15, 8
_SCENES = ("imitation", "conversation", "play")


def write_interviews(
    folder: Path, participants: int, weakness: float = 0.55, seed: int = 0
) -> None:
    """Write one recording for each participant, `manifest.csv` and `layout.yaml`.

    In the imitation scene, those labelled ASD swing one arm less, by the share `weakness`. They
    are also a little younger and smaller, which gives the confound baseline something to find.
    """
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    header = ["path", "label", "subject", "scene", "start", "end", "fps", "main_person"]
    rows: list[list[object]] = [[*header, "age", "sex", "object interaction"]]
    for number in range(participants):
        positive, place = number % 2, int(random.integers(2))
        age = random.uniform(6, 12) - 1.5 * positive * bool(weakness)
        weak = random.choice(["left", "right"])
        reach = {side: 1 - weakness * positive * (side == weak) for side in ("left", "right")}
        handling = [False, bool(random.integers(2)), True]
        scenes = [
            _scene(0.45 + 0.035 * age, reach if name == "imitation" else None, holds, random)
            for name, holds in zip(_SCENES, handling, strict=True)
        ]
        recording = in_camera(np.concatenate(scenes), random)
        name = f"participant{number + 1:03}"
        np.save(folder / f"{name}.npy", recording[:, ::-1] if place else recording)
        facts = [FPS, ("first", "second")[place], round(age, 1), random.choice(["F", "M"])]
        for order, (scene, holds) in enumerate(zip(_SCENES, handling, strict=True)):
            times = [SCENE_SECONDS * order, SCENE_SECONDS * (order + 1)]
            known = [f"{name}.npy", ("TD", "ASD")[positive], name, scene]
            rows.append([*known, *times, *facts, "yes" if holds else "no"])
    write_table(folder / "manifest.csv", rows)
    write_layout(folder / "layout.yaml")


def _scene(
    size: float, reach: dict[str, float] | None, holds: bool, random: np.random.Generator
) -> np.ndarray:
    """(frames, 2, joints, 3): the participant, and the examiner who faces them."""
    times = np.arange(FPS * SCENE_SECONDS) / FPS
    held, swung = np.ones(len(times)), np.sin(2 * np.pi * random.uniform(0.5, 0.8) * times)

    def arms(shares: dict[str, float]) -> dict[str, tuple[float, float]]:
        return {f"{side}_shoulder forward": (0.9 * s, 0.7 * s) for side, s in shares.items()}

    toy = {f"{side}_elbow forward": (1.4, 0.15) for side in ("left", "right")} if holds else {}
    shown = arms({"left": 1, "right": 1}) if reach else {"right_elbow forward": (0.6, 0.3)}
    participant = person(arms(reach) if reach else toy, held, swung, size, random)
    examiner = person(shown, held, swung, 1.05, random) * [-1, 1, -1] + [0, 0.2, 1.5]
    return np.stack([participant, examiner], axis=1)
