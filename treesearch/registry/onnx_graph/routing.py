"""`model.fusion.route` for one clip that has asked every model. Masks drop the answers that it
would not have asked for, and all nodes decide at once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from search_spaces.tree import Tree, classes_of
from treesearch.model.fusion import Fusion, one_each
from treesearch.model.paths import can_decide, paths_of
from treesearch.model.stackers import LEAST_LOG_PROBABILITY
from treesearch.model.tree_model import TreeModel

_EXCLUDED = -1e30


def probabilities(model: TreeModel, voters: Sequence[Tensor], nodes: Sequence[Tensor]) -> Tensor:
    """(classes,), from the logits of each voter in its turn and of each node network."""
    tree, splits = model.tree, model.tree.splits()
    pooled, unsure = _pooled(tree, model.fusion, torch.stack(list(voters)).double())
    logits = (
        _node_logits(model, pooled, unsure, nodes) if nodes else pooled.expand(len(splits), -1)
    )

    # A row for each side of each node.
    owners = [number for number, split in enumerate(splits) for _ in split]
    sides = _members(tree, [side for split in splits for side in split])
    wholes = _members(tree, [classes_of(splits[owner]) for owner in owners])
    logits = logits[torch.tensor(owners)]
    decisions = _logsumexp(logits, sides) - _logsumexp(logits, wholes)
    if not (stacker := model.stacker):
        return (decisions[None] @ sides.double())[0].exp().float()
    attends = stacker.kind == "attention"
    scores = decisions.clamp(min=LEAST_LOG_PROBABILITY) if attends else decisions.exp()
    return stacker.logits(scores[None]).softmax(dim=1)[0].float()


def _pooled(tree: Tree, fusion: Fusion, voters: Tensor) -> tuple[Tensor, Tensor]:
    """The logits of the voters that the clip would have asked, and the turns still unsure."""
    paths = paths_of(tree)
    members, parents = torch.from_numpy(paths.members).double(), torch.from_numpy(paths.parents)
    pooled, unsure = voters[0], torch.ones(len(parents), dtype=torch.bool)
    for number, weights in enumerate(fusion.mixtures):
        mixed = (torch.tensor([weights], dtype=voters.dtype) @ voters[: number + 1])[0]
        pooled = torch.where(unsure.any(), mixed, pooled)
        if (sureness := fusion.sureness_after(number + 1)) is not None:
            masses = (pooled.softmax(dim=0)[None] @ members)[0]
            on_path = members.index_select(0, pooled.argmax(dim=0, keepdim=True))[0] > 0
            unsure = unsure.any() & on_path & (masses < sureness * masses[parents])
    return pooled, unsure


def _node_logits(
    model: TreeModel, pooled: Tensor, unsure: Tensor, nodes: Sequence[Tensor]
) -> Tensor:
    """(nodes, classes): the logits by which each node decides."""
    tree, fusion, splits = model.tree, model.fusion, model.tree.splits()
    outputs = [part.groups for part in model.nodes]
    turns = np.array([paths_of(tree).turns_decided_by(groups) for groups in outputs])
    asked = (torch.from_numpy(turns) & unsure).any(dim=1).double()
    # Each class takes the logit of the output that it is behind.
    behind = [_members(tree, groups).double() for groups in outputs]
    logits = torch.cat([z.double()[None] @ own for z, own in zip(nodes, behind, strict=True)])
    logits = asked[:, None] * logits / fusion.temperature
    if fusion.votes:
        voting = torch.tensor([[can_decide(own, s) for own in outputs] for s in splits]) * asked
        weights = torch.tensor(fusion.node_weights, dtype=logits.dtype)
        shares = voting * weights / voting.sum(dim=1, keepdim=True).clamp(min=1)
        return (pooled + shares @ logits) / (1 + shares.sum(dim=1, keepdim=True))
    wanted = [s if s in outputs else one_each(classes_of(s)) for s in splits]
    deciding = torch.tensor([[own == one for own in outputs] for one in wanted]).double()
    # The classes behind an output share its probability.
    sizes = [own.sum(dim=1)[None].log() @ own for own in behind]
    return deciding @ (logits - torch.cat(sizes)) + (1 - deciding.sum(dim=1)[:, None]) * pooled


def _members(tree: Tree, groups: Sequence[Sequence[int]]) -> Tensor:
    return torch.from_numpy(np.array([np.isin(tree.classes, group) for group in groups]))


def _logsumexp(logits: Tensor, among: Tensor) -> Tensor:
    return torch.where(among, logits, _EXCLUDED).logsumexp(dim=1)
