"""All that determines a trained network, and the key under which it is stored."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from trainables.augmentation import Augmentation
from trainables.graph import Skeleton
from trainables.network import DEFAULT_BACKBONE, OLD_SOURCE_BODY, Architecture
from trainables.objectives.ms2l import Ms2l
from trainables.pacing import Cuts
from trainables.schedules import IamWarmup

# Raise it when the same job would train or store another network: keys then no longer match.
NETWORK_FORMAT = 1
# Shares of training at which trials are validated, and so compared.
RUNGS = (0.25, 0.5, 0.75, 1.0)

# Fields that format 1 lacked. At these values they are left out of keys, so that stored
# networks keep theirs.
_IMPLIED = {
    "balanced": False,
    "cuts": (),
    "backbone": DEFAULT_BACKBONE,
    "revision": "",
    "mirror": False,
    "shards": 1,
}

Groups = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Clips:
    """A whole dataset, ready to train on. Each machine holds one copy."""

    skeleton: Skeleton
    keypoints: np.ndarray
    """(clips, frames, people, joints, axes)"""
    labels: np.ndarray
    """-1 for a clip without one."""
    subsets: dict[str, np.ndarray]
    """Clip indices, each list under a hash of the data and the indices."""
    targets: dict[str, np.ndarray] = field(default_factory=dict)
    """Other labellings of the clips, each under a hash of its values."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    steps: int
    """With none, the starting network only scores."""
    batch_size: int = 16
    learning_rate: float = 0.04
    weight_decay: float = 0.05
    label_smoothing: float = 0.2
    augmentation: Augmentation = field(default_factory=Augmentation)
    warmup: IamWarmup = field(default_factory=IamWarmup)
    ms2l: Ms2l | None = None
    seed: int = 0
    balanced: bool = False
    """Draw every class equally often, however few clips it has."""
    cuts: Cuts = ()
    """Shorten the training exactly as a deadline once did, whatever the time is now."""
    shards: int = 1
    """The batches whose gradients a step averages. Up to so many workers can share the training,
    and but for rounding, the network is the same however many do."""

    @property
    def batches(self) -> int:
        return self.steps * self.shards


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """One network to train. An encoder is only a node whose classes are all classes."""

    architecture: Architecture
    recipe: Recipe
    groups: Groups
    """The classes behind each output: one each for a class-aware network, two sides for the
    paper's binary node, and no outputs at all for MS²L pre-training."""
    train: str
    """The subset to learn from. Only its clips in `groups` are used."""
    score: str
    """The subset to score at the end."""
    target: str | None = None
    """The labelling to learn, if not the clips' own."""
    validate: bool = False
    """Whether the labels of `score` may be read, for the learning curve."""
    start: str | None = None
    """The key of the network whose weights this one starts from."""
    shared_blocks: int = 0
    """How many of the first blocks stay exactly as in `start`."""
    freeze_statistics: bool = False
    """Keep the batch-norm statistics of `start`, which a few classes would distort."""

    @property
    def key(self) -> str:
        # Format 1 also holds networks whose MS²L views shared one augmentation.
        revisions = ["independent views"] if self.recipe.ms2l else []
        return digest(NETWORK_FORMAT, asdict(self, dict_factory=_key_fields), *revisions)

    def with_cuts(self, cuts: Cuts) -> "Job":
        """The job that trains again what this one did when it recorded these `Trained.cuts`."""
        return replace(self, recipe=replace(self.recipe, cuts=tuple((at, n) for at, n in cuts)))


def _key_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        OLD_SOURCE_BODY if name == "source_body" else name: value
        for name, value in fields
        if (name, value) not in _IMPLIED.items()
    }


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def group_of(labels: np.ndarray, groups: Groups) -> np.ndarray:
    """The output that each label belongs to, or -1."""
    outputs = np.full(len(labels), -1)
    for output, classes in enumerate(groups):
        outputs[np.isin(labels, classes)] = output
    return outputs
