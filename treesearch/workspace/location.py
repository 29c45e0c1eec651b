"""The folder that holds a user's datasets, searches, networks and tracking database."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union
from urllib.parse import quote

from treesearch.errors import UserError
from treesearch.workspace.config import KEYS, located, read_config, without_secrets

if TYPE_CHECKING:
    from treesearch.workspace.storage import Storage

DEFAULT_FOLDER = "treesearch-workspace"
_NAME = re.compile(r"\w[\w.-]{0,99}")

Where = Union[str, Path, "Workspace", None]


@dataclass(frozen=True, slots=True)
class Workspace:
    root: Path
    address: str | None = None
    storage: str | None = None
    """Where datasets, searches and networks live, if not in `root`."""
    tracking_server: str | None = None
    experiment: str | None = None
    optuna_url: str | None = None
    tracked: bool = True
    """False where MLflow is out of reach: runs then wait in the search's folder."""

    @classmethod
    def locate(cls, folder: Where = None, **flags: str | None) -> "Workspace":
        """Use `folder`, else `TREESEARCH_WORKSPACE`, else a folder under the current one.

        `flags` are keys of the config file, and win over it.
        """
        if isinstance(folder, Workspace):
            return folder._with(located(flags, Path.cwd()))
        chosen = folder or os.environ.get("TREESEARCH_WORKSPACE") or DEFAULT_FOLDER
        root = Path(chosen).expanduser().resolve()
        if root.exists() and not root.is_dir():
            raise UserError(f"The workspace {root} is a file. Give a folder with --workspace.")
        return cls.locate(cls(root)._with(read_config(root)), **flags)

    def remember(self, kind: str, name: str, **flags: str | None) -> None:
        """Keep the flags that a search or model was made with, so that it is found again."""
        if given := located(flags, Path.cwd()):
            places = self._places(kind)
            places.mkdir(mode=0o700, parents=True, exist_ok=True)  # A URI may hold a password.
            kept = json.dumps(self._remembered(kind, name) | given)
            Workspace(places).files().write(f"{name}.json", kept.encode())

    def forget(self, kind: str, name: str) -> None:
        (self._places(kind) / f"{name}.json").unlink(missing_ok=True)

    def of(self, kind: str, name: str) -> "Workspace":
        """The workspace as the search or model of this name sees it."""
        own = self._with(self._remembered(kind, checked_name(name, kind)))
        if kind == "search" and (self.root / "searches" / name / "search.json").is_file():
            return replace(own, storage=None)
        return own

    def remembered_names(self, kind: str) -> list[str]:
        return [path.stem for path in self._places(kind).glob("*.json")]

    def has_tracking(self) -> bool:
        """Whether there is an MLflow that may hold something."""
        return bool(self.tracking_server) or self.tracking.is_dir()

    def is_writable(self) -> bool:
        return os.access(next(p for p in self.database.parents if p.exists()), os.W_OK)

    def check_writable(self) -> None:
        if not self.is_writable():
            raise UserError(
                f"The workspace {self.root} is read-only. Copy it to a folder that you may "
                "write to, and give that as --workspace."
            )

    def untracked(self) -> "Workspace":
        return replace(self, tracked=False)

    def files(self) -> "Storage":
        from treesearch.workspace.storage import open_storage

        return open_storage(self.storage or str(self.root))

    @property
    def local(self) -> Path:
        """Holds the datasets and searches, or this machine's copies of those in the storage."""
        if not self.storage:
            return self.root
        return self.root / "copies" / hashlib.sha256(self.storage.encode()).hexdigest()[:12]

    @property
    def tracking(self) -> Path:
        return self.root / "mlflow"

    @property
    def database(self) -> Path:
        return self.tracking / "mlflow.db"

    @property
    def artifacts_uri(self) -> str:
        return (self.tracking / "artifacts").as_uri()

    @property
    def tracking_uri(self) -> str:
        return self.tracking_server or sqlite_uri(self.database)

    @property
    def shown_tracking_uri(self) -> str:
        return without_secrets(self.tracking_uri)

    def _with(self, settings: dict[str, str]) -> "Workspace":
        fields: dict[str, Any] = {KEYS[key]: value for key, value in settings.items()}
        changed = replace(self, **fields)
        return replace(changed, storage=None) if changed.storage == str(self.root) else changed

    def _places(self, kind: str) -> Path:
        return self.root / "places" / kind

    def _remembered(self, kind: str, name: str) -> dict[str, str]:
        path = self._places(kind) / f"{name}.json"
        return json.loads(path.read_bytes()) if path.is_file() else {}


def sqlite_uri(path: Path) -> str:
    """SQLAlchemy decodes `%20` in a path, and ends the path at a question mark."""
    return "sqlite:///" + re.sub(r"%(?=[0-9A-Fa-f]{2})|\?", lambda m: quote(m[0]), str(path))


def checked_name(name: str, kind: str) -> str:
    """Return `name` if it is safe as a file name on every system."""
    if not _NAME.fullmatch(name):
        raise UserError(
            f"{name!r} cannot name a {kind}. Use up to 100 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name
