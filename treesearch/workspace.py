"""The folder that holds a user's datasets, searches, networks and tracking database."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from treesearch.errors import UserError

DEFAULT_FOLDER = "treesearch-workspace"
_NAME = re.compile(r"\w[\w.-]{0,99}")


@dataclass(frozen=True, slots=True)
class Workspace:
    root: Path

    @classmethod
    def locate(cls, folder: str | Path | None = None) -> "Workspace":
        """Use `folder`, else `TREESEARCH_WORKSPACE`, else a folder under the current one."""
        chosen = folder or os.environ.get("TREESEARCH_WORKSPACE") or DEFAULT_FOLDER
        root = Path(chosen).expanduser().resolve()
        if root.exists() and not root.is_dir():
            raise UserError(f"The workspace {root} is a file. Give a folder with --workspace.")
        return cls(root)

    @property
    def datasets(self) -> Path:
        return self.root / "datasets"

    @property
    def searches(self) -> Path:
        return self.root / "searches"

    @property
    def networks(self) -> Path:
        return self.root / "networks"

    @property
    def tracking(self) -> Path:
        return self.root / "mlflow"

    @property
    def tracking_uri(self) -> str:
        return f"sqlite:///{self.tracking / 'mlflow.db'}"


def checked_name(name: str, kind: str) -> str:
    """Return `name` if it is safe as a file name on every system."""
    if not _NAME.fullmatch(name):
        raise UserError(
            f"{name!r} cannot name a {kind}. Use up to 100 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name


def write_output(path: str | Path, text: str) -> Path:
    """Write a file that the user asked for."""
    target = Path(path).expanduser().resolve()
    try:
        target.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}.") from error
    return target
