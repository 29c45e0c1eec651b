"""The backbone that a spec names, and the weights that its encoders start from."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from search_spaces.spec import Spec
from trainables.backbones.catalog import build_network
from trainables.backbones.custom import BackboneError, CustomNetwork, trust
from trainables.network import DEFAULT_BACKBONE, Architecture, Network
from treesearch.data.dataset import Dataset
from treesearch.errors import UserError
from treesearch.model.preprocessing import skeleton_of
from treesearch.search.architectures import architecture_of, first_size, revision_of
from treesearch.search.overlap import HeldOut
from treesearch.search.transfer import Pretrained, as_trained
from treesearch.workspace import Workspace


@dataclass(frozen=True, slots=True)
class StartingPoint:
    spec: Spec
    """With the size that the starting weights have."""
    pretrained: Pretrained | None
    settings: dict[str, Any]
    """For the search's record: hashes of what the spec names, and no path."""

    @classmethod
    def of(cls, spec: Spec, held_out: HeldOut, workspace: Workspace) -> StartingPoint:
        wanted, dataset = spec.network, held_out.dataset
        if wanted.start and wanted.checkpoint:
            raise UserError("network.start and network.checkpoint both give weights. Keep one.")
        trust(wanted.backbone)
        pretrained = None
        if wanted.start:
            pretrained = _from_search(wanted.start, wanted.backbone, held_out, workspace)
        elif wanted.checkpoint or wanted.backbone != DEFAULT_BACKBONE:
            network = _built(architecture_of(spec, first_size(spec)), dataset)
            if wanted.checkpoint:
                pretrained = _from_file(Path(wanted.checkpoint).expanduser(), network, dataset)
        backbone = pretrained.architecture.backbone if pretrained else wanted.backbone
        revision = revision_of(backbone)
        settings = {
            "network.backbone": f"{backbone} ({revision})" if revision else backbone,
            "network.start": pretrained and wanted.start and pretrained.reference(wanted.start),
            "network.checkpoint": pretrained and wanted.checkpoint and pretrained.trained.key[:12],
        }
        return cls(pretrained.sizing(spec) if pretrained else spec, pretrained, settings)


def _built(architecture: Architecture, dataset: Dataset) -> Network:
    try:
        with torch.random.fork_rng(devices=[]):
            return build_network(skeleton_of(dataset.layout, dataset.people), architecture, 1)
    except BackboneError as error:
        raise UserError(f"network.backbone: {error}") from error


def _from_search(
    search: str, backbone: str, held_out: HeldOut, workspace: Workspace
) -> Pretrained:
    found = Pretrained.from_search(search, held_out, workspace)
    if backbone not in (DEFAULT_BACKBONE, found.architecture.backbone):
        raise UserError(
            f"network.start: the search {search} has the backbone {found.architecture.backbone}, "
            f"not {backbone}. Leave out network.backbone or network.start."
        )
    # The weights of a user's module may fit only the number of people that it was built for.
    body = found.architecture.source_body
    assert body
    custom, people = found.architecture.is_custom, held_out.dataset.people
    if custom and people > body.skeleton.people:
        raise UserError(
            f"network.start: the backbone of the search {search} was built for one person, and "
            "these clips have two. Start from a search of two people."
        )
    return found.for_fine_tuning(body.skeleton.people if custom else people)


def _from_file(path: Path, network: Network, dataset: Dataset) -> Pretrained:
    """Weights that the module has no use for, such as an old head's, are passed over."""
    where = f"network.checkpoint: {path}"
    if not isinstance(network, CustomNetwork):
        raise UserError(
            "network.checkpoint is for your own module, named in network.backbone. For a built-in "
            "backbone, name a search in network.start."
        )
    try:
        if path.suffix == ".safetensors":
            state = load_file(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise UserError(f"{where} cannot be read: {error.strerror or 'no such file'}.") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, SafetensorError) as error:
        raise UserError(
            f"{where} holds something other than tensors, which is never loaded. Save it with "
            "torch.save(module.state_dict(), FILE)."
        ) from error
    try:
        missing = network.module.load_state_dict(state, strict=False).missing_keys
    except (RuntimeError, TypeError) as error:
        raise UserError(f"{where} does not fit the backbone. {error}") from error
    if missing:
        raise UserError(
            f"{where} lacks {len(missing)} of the backbone's weights, such as {missing[0]!r}. "
            "Save it with torch.save(module.state_dict(), FILE)."
        )
    own = network.module.state_dict(prefix="module.")
    trained = as_trained({name: tensor.numpy() for name, tensor in own.items()}, ())
    return Pretrained(network.architecture, trained, dataset.layout)
