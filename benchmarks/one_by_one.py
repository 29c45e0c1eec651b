"""The peer of `predict`: an MLflow loader that runs a whole network for each node of a tree."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from search_spaces.tree import Split, classes_of
from trainables.scoring import score
from treesearch.model.checked_model import CheckedModel
from treesearch.model.fusion import Votes, one_each
from treesearch.model.pyfunc import ServedTree
from treesearch.model.tree_model import TreeModel


class OneByOne(TreeModel):
    """The voters run once. Each node then runs its own network, or the encoder under its head."""

    def _votes(self, clips: torch.Tensor) -> Votes:
        encoders, branches = self._networks
        own = {part.groups: net for part, (net, _) in zip(self.nodes, branches, strict=True)}
        voters = [score(encoder, clips)[0] for encoder in encoders]
        networks: dict[Split, np.ndarray] = {}
        for split in self.tree.splits():
            outputs = own.keys() & {split, one_each(classes_of(split))}
            networks |= {groups: score(own[groups], clips)[0].logits for groups in outputs}
            if not outputs:
                voters[0] = replace(voters[0], features=score(encoders[0], clips)[0].features)
        return Votes(
            encoders=[voter.logits for voter in voters],
            features=voters[0].features,
            heads=self.heads,
            networks=networks,
        )


def _load_pyfunc(data_path: str) -> ServedTree:
    return ServedTree(CheckedModel(OneByOne.load(Path(data_path)), None))
