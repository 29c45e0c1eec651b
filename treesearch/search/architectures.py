"""From a spec's backbone and size to a network's architecture."""

from search_spaces.spec import Size, Spec
from trainables.backbones.custom import BackboneError, source_code
from trainables.network import Architecture
from treesearch.errors import UserError


def architecture_of(spec: Spec, size: Size) -> Architecture:
    return Architecture(
        backbone=spec.network.backbone,
        revision=revision_of(spec.network.backbone),
        widths=tuple(size.widths),
        strides=tuple(size.strides),
        **size.model_dump(exclude={"widths", "strides", "batch_size"}),
        streams=("joint", "pose", "bone", "velocity"),
        pooling="joints",
    )


def first_size(spec: Spec) -> Size:
    """The one that the spec names, or else its smallest."""
    sizes = spec.network.sizes
    return sizes.get(spec.network.size) or next(iter(sizes.values()))


def revision_of(backbone: str) -> str:
    """The hash of a user's source code, which is imported for it. A built-in backbone has none."""
    try:
        return source_code(backbone).revision if ":" in backbone else ""
    except BackboneError as error:
        raise UserError(f"network.backbone: {error}") from error
