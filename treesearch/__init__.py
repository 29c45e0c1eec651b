"""Find the best decision tree of skeleton-action classifiers.

Each command is a function here, and returns what the command prints with `--json`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from treesearch.api import HOMES, __getattr__  # noqa: F401
from treesearch.errors import UserError
from treesearch.version import __version__
from treesearch.workspace.environment import keep_libraries_private

if TYPE_CHECKING:
    from treesearch.api import *  # noqa: F403

__all__ = ["UserError", "__version__", *HOMES]

keep_libraries_private()

# Python binds a subpackage here when it first loads it, which would hide the function `search`.
import_module("treesearch.search")
del globals()["search"]


def __dir__() -> list[str]:
    return __all__
