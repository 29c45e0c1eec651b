"""A user's own torch module as a backbone.

Importing a module runs its code, and models and journals name the module that they need. So one
is imported only if the user has named it too: in the spec that they run, or in a variable.
"""

import hashlib
import importlib
import inspect
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from trainables.graph import Skeleton
from trainables.network import Architecture, Network

TRUST_VARIABLE = "TREESEARCH_BACKBONES"

# Each backbone that the user has named, and the folder to look in if Python's path lacks it.
_named: dict[str, Path] = {}


class BackboneError(ValueError):
    """A backbone cannot be used, for a reason that its user can mend."""


def trust(reference: str, folder: Path | None = None) -> None:
    """Let this process import `package.module:Class`, which the user has named."""
    _named[reference] = folder or Path.cwd()


def is_trusted(reference: str) -> bool:
    listed = os.environ.get(TRUST_VARIABLE, "").replace(",", " ").split()
    return reference in _named or reference in listed


def trust_for_subprocess() -> dict[str, str]:
    """The variable with which a new process trusts what this one does."""
    return {TRUST_VARIABLE: ",".join([*_named, os.environ.get(TRUST_VARIABLE, "")])}


def module_class(reference: str) -> type[nn.Module]:
    """The class, from Python's path or else from the current folder."""
    if not is_trusted(reference):
        raise BackboneError(
            f"This needs the backbone {reference!r}, and importing it runs its code. If you trust "
            f"that code, put its name in the environment variable {TRUST_VARIABLE}."
        )
    module, _, name = reference.partition(":")
    sys.path.append(folder := str(_named.get(reference) or Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise BackboneError(
            f"The backbone {reference} cannot be imported: {error!r}. Install its module, or put "
            "it in the current folder or on PYTHONPATH."
        ) from error
    finally:
        del sys.path[-1 - sys.path[::-1].index(folder)]
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise BackboneError(f"The backbone {reference} must be a subclass of torch.nn.Module.")
    return found


@dataclass(frozen=True, slots=True)
class SourceCode:
    """A backbone's top-level package or module."""

    folder: Path
    """From which it is imported."""
    files: tuple[Path, ...]
    """Its Python files, relative to `folder`."""
    revision: str


_sources: dict[str, SourceCode] = {}


def source_code(reference: str) -> SourceCode:
    """As it was when this process first asked, which is what it has imported."""
    if reference in _sources:
        return _sources[reference]
    module_class(reference)
    top = sys.modules[reference.partition(":")[0].partition(".")[0]]
    root = Path(next(iter(getattr(top, "__path__", [top.__file__]))))
    files = sorted(root.rglob("*.py")) if root.is_dir() else [root]
    revision = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
    relative = tuple(file.relative_to(root.parent) for file in files)
    return _sources.setdefault(reference, SourceCode(root.parent, relative, revision))


def imported_sources() -> list[SourceCode]:
    return list(_sources.values())


class CustomNetwork(Network):
    """Puts a linear head on a module that turns clips into (batch, features).

    The module's constructor gets those of `frames`, `people`, `joints`, `axes`, `bones` and
    `widths` that it has parameters for.
    """

    def __init__(self, skeleton: Skeleton, architecture: Architecture, outputs: int) -> None:
        super().__init__(skeleton, architecture)
        kind, body = module_class(architecture.backbone), self.skeleton
        shape = {
            "frames": architecture.frames,
            "people": architecture.people(skeleton),
            "joints": body.joints,
            "axes": body.dimensions,
        }
        offered = shape | {"bones": body.bones, "widths": architecture.widths}
        clips = torch.ones(2, *shape.values())
        try:
            wanted = offered.keys() & inspect.signature(kind).parameters.keys()
            self.module = kind(**{name: offered[name] for name in wanted})
            with torch.no_grad():
                features = self.module.eval()(clips)
        except Exception as error:
            raise BackboneError(
                f"The backbone {architecture.backbone} fails: {error!r}. Its constructor may ask "
                f"for {', '.join(offered)}, and it must take clips of the shape (batch, "
                f"{', '.join(f'{size} {name}' for name, size in shape.items())})."
            ) from error
        if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != len(clips):
            given = tuple(features.shape) if isinstance(features, Tensor) else type(features)
            raise BackboneError(
                f"The backbone {architecture.backbone} must give (batch, features), but for 2 "
                f"clips it gave {given}."
            )
        self.nodes, self.channels = 1, features.shape[1]
        self.head = nn.Linear(self.channels, outputs)
        self._layer = [nn.Sequential(self.module, _AsOneNode())]  # In a list, to be stored once.
        self.train()

    def layers(self) -> list[nn.Module]:
        return list(self._layer)

    def hidden_layers(self) -> list[nn.Module]:
        return [self.module]

    def pool(self, hidden: Tensor, people: Tensor) -> Tensor:
        return hidden[0, :, 0]


class _AsOneNode(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features[None, :, None]
