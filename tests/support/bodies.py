"""A five-jointed body, and clips of it whose class is the joint that moves."""

import numpy as np

from trainables.graph import Skeleton
from trainables.job import Clips, Job, Recipe
from trainables.network import Architecture

SMALL = Architecture(
    widths=(8, 12), strides=(1, 2), frames=8, kernel=3, streams=("joint", "velocity")
)


def skeleton(people=1, dimensions=3):
    bones = ((0, 1), (1, 2), (1, 3), (1, 4))
    return Skeleton(
        joints=5, bones=bones, mirror=((3, 4),), center=1, dimensions=dimensions, people=people
    )


def toy_clips(people=1, dimensions=3, count=96):
    random = np.random.default_rng(0)
    labels = np.arange(count) % 4
    pose = random.normal(0, 0.5, (5, dimensions))
    keypoints = pose + random.normal(0, 0.02, (count, 16, people, 5, dimensions))
    keypoints[np.arange(count), :, 0, labels + 1] += np.linspace(0, 1, 16)[:, None]
    subsets = {"train": np.arange(count * 2 // 3), "val": np.arange(count * 2 // 3, count)}
    return Clips(
        skeleton=skeleton(people, dimensions),
        keypoints=keypoints.astype(np.float16),
        labels=labels,
        subsets=subsets,
    )


def toy_job(steps=40, architecture=SMALL, recipe=None, **changes):
    fields = {
        "groups": ((0,), (1,), (2,), (3,)),
        "train": "train",
        "score": "val",
        "validate": True,
    }
    recipe = Recipe(steps=steps, **(recipe or {}))
    return Job(architecture=architecture, recipe=recipe, **fields | changes)
