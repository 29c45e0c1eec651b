"""The joints and moments that each node of a tree relies on, found by occlusion.

The whole model is asked, so the answer is that of whichever voters decide at the node. One
occluded clip serves every node on its path.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from search_spaces.tree import Split
from trainables.graph import parents
from trainables.job import group_of
from treesearch.evaluation.body_parts import body_parts
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.tree_model import TreeModel
from treesearch.workspace.tree_result import Reliance

_MOMENTS = ("start", "middle", "end")
_BATCH_CLIPS = 4
_ENOUGH_OF_A_CLASS, _ENOUGH_IN_ALL, _FEWEST_OF_A_SIDE = 16, 100, 2


def reliances(
    model: TreeModel,
    labels: np.ndarray,
    read: Callable[[int], np.ndarray],
    out_of_time: Callable[[], bool],
) -> dict[Split, Reliance]:
    """Of the nodes that there was time for. `read` gives the clip at a place in `labels`."""
    parts, order = body_parts(model.layout), _classes_by_turns(labels)
    parent = parents(skeleton_of(model.layout, model.people))
    batches: list[Mapping[Split, np.ndarray]] = []
    for first in range(0, len(order), _BATCH_CLIPS):
        clips = model.prepared(list(map(read, order[first : first + _BATCH_CLIPS]))).float()
        held = (_held_still(clips, parent, joints) for joints in parts.values())
        versions = torch.stack([clips, *held, *_with_moments_skipped(clips)], dim=1)
        decisions = model.routing(versions.flatten(0, 1).half()).decisions
        batches.append({s: d.reshape(*versions.shape[:2], -1) for s, d in decisions.items()})
        if out_of_time():
            break
    found = {}
    for split in model.tree.splits():
        decided = np.concatenate([batch[split] for batch in batches])
        sides = group_of(labels[order[: len(decided)]], split)
        if own := _reliance(decided[sides >= 0], sides[sides >= 0], list(parts)):
            found[split] = own
    return found


def _classes_by_turns(labels: np.ndarray) -> np.ndarray:
    """Places in `labels`, in an order that is a fair sample wherever it is cut."""
    random, turns = np.random.default_rng(0), np.empty(len(labels), int)
    classes = np.unique(labels)
    for label in classes:
        turns[labels == label] = random.permutation(np.sum(labels == label))
    order = np.argsort(turns + random.random(len(labels)))
    return order[turns[order] < max(_ENOUGH_OF_A_CLASS, _ENOUGH_IN_ALL / len(classes))]


def _held_still(clips: Tensor, parent: np.ndarray, joints: Sequence[int]) -> Tensor:
    """The bones that end in `joints` keep their first pose, and the rest stay attached to them.

    The centre's bone is its position, so holding it keeps the body in one place.
    """
    is_center = torch.from_numpy(parent == np.arange(len(parent)))[:, None]
    bones = clips - clips[:, :, :, parent] * ~is_center
    carries = np.eye(len(parent), dtype=np.float32)
    for _ in parent:
        carries = np.maximum(carries, carries[parent])
    return clips - torch.from_numpy(carries[:, joints]) @ (bones - bones[:, :1])[:, :, :, joints]


def _with_moments_skipped(clips: Tensor) -> Iterator[Tensor]:
    """Each stretch in turn goes straight from the pose before it to the pose after it."""
    last = clips.shape[1] - 1
    for frames in torch.arange(last + 1).tensor_split(len(_MOMENTS)):
        before = frames[0] - 1 if frames[0] else frames[-1] + 1
        after = frames[-1] + 1 if frames[-1] < last else before
        shares = torch.linspace(0, 1, len(frames) + 2)[1:-1, None, None, None]
        straight = torch.lerp(clips[:, before, None], clips[:, after, None], shares)
        yield clips.index_copy(1, frames, straight)


def _reliance(decided: np.ndarray, sides: np.ndarray, parts: Sequence[str]) -> Reliance | None:
    """`decided` are (clips, versions, sides) log-probabilities, with the untouched clip first.

    The margin is the true side's lead over the mean of the sides. They weigh the same, so an
    occlusion that only pushes every clip towards one side takes none of it.
    """
    counts = np.bincount(sides, minlength=decided.shape[2])
    seen = np.flatnonzero(counts >= _FEWEST_OF_A_SIDE)
    if len(seen) < 2:
        return None
    leads = decided - decided[:, :, seen].mean(axis=2, keepdims=True)
    whole, *occluded = np.mean([leads[sides == s, :, s].mean(axis=0) for s in seen], axis=0)
    if whole <= 0 or not np.isfinite(leads).all():
        return None
    lost = (1 - np.array(occluded) / whole).round(3).tolist()
    return Reliance(
        clips=int(counts[seen].sum()),
        parts=dict(zip(parts, lost, strict=False)),
        moments=dict(zip(_MOMENTS, lost[len(parts) :], strict=True)),
    )
