"""Builds the network that an architecture names."""

from trainables.backbones.ctr_gcn import CtrGcnBlock
from trainables.backbones.custom import BackboneError, CustomNetwork
from trainables.backbones.graph_network import BlockType, GraphNetwork
from trainables.backbones.st_gcn import StGcnBlock
from trainables.graph import Skeleton
from trainables.network import Architecture, Network

BUILT_IN: dict[str, BlockType] = {"stgcn": StGcnBlock, "ctrgcn": CtrGcnBlock}


def build_network(skeleton: Skeleton, architecture: Architecture, outputs: int) -> Network:
    """A new network for clips of `skeleton`, with weights from torch's global generator."""
    if architecture.is_custom:
        return CustomNetwork(skeleton, architecture, outputs)
    if architecture.backbone not in BUILT_IN:
        raise BackboneError(
            f"There is no backbone {architecture.backbone!r}. Choose {' or '.join(BUILT_IN)}, or "
            "name your own torch module as package.module:Class."
        )
    return GraphNetwork(BUILT_IN[architecture.backbone], skeleton, architecture, outputs)
