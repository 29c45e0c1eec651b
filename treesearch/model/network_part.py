"""One trained network inside a saved model."""

from dataclasses import asdict, dataclass
from typing import Any

import torch

from search_spaces.tree import Split
from trainables.backbones.catalog import build_network
from trainables.backbones.custom import BackboneError
from trainables.graph import Skeleton
from trainables.network import Architecture, Network
from treesearch.errors import UserError
from treesearch.model.model_folder import Weights


@dataclass(frozen=True, slots=True, kw_only=True)
class NetworkPart:
    architecture: Architecture
    groups: Split
    weights: Weights
    shared_blocks: int = 0
    """A node network's blocks that are the first encoder's."""

    @classmethod
    def of(cls, facts: dict[str, Any], weights: Weights) -> "NetworkPart":
        return cls(
            architecture=Architecture.from_dict(facts["architecture"]),
            groups=tuple(map(tuple, facts["groups"])),
            weights=weights,
            shared_blocks=facts["shared_blocks"],
        )

    def facts(self) -> dict[str, Any]:
        return {
            "architecture": asdict(self.architecture),
            "groups": self.groups,
            "shared_blocks": self.shared_blocks,
        }

    def network(self, skeleton: Skeleton) -> Network:
        try:
            with torch.random.fork_rng(devices=[]):
                network = build_network(skeleton, self.architecture, len(self.groups))
        except BackboneError as error:
            raise UserError(str(error)) from error
        try:
            network.load_state_dict({name: torch.tensor(w) for name, w in self.weights.items()})
        except RuntimeError as error:
            raise UserError(
                f"The model's weights do not fit the backbone {self.architecture.backbone}. Use "
                f"the code that it was trained with. {error}"
            ) from error
        return network
