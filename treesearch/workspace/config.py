"""A workspace's `config.yaml`: where its Ray, its storage, its MLflow and its Optuna are."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from treesearch.errors import UserError

KEYS = {
    "address": "address",
    "storage": "storage",
    "tracking_uri": "tracking_server",
    "experiment": "experiment",
    "optuna_url": "optuna_url",
}
"""Each key's field in a `Workspace`."""
_FILES = ("config.yaml", "config.yml")
_MOST_BYTES = 100_000


def read_config(root: Path) -> dict[str, str]:
    """The file's settings, under those of variables such as `TREESEARCH_STORAGE`."""
    written = next((_read(root / name) for name in _FILES if (root / name).is_file()), {})
    from_variables = {key: os.environ.get(variable(key)) for key in KEYS}
    return located(written, root) | located(from_variables, Path.cwd())


def variable(key: str) -> str:
    return f"TREESEARCH_{key.upper()}"


def located(settings: Mapping[str, str | None], folder: Path) -> dict[str, str]:
    """The settings that are given, with a storage path made absolute from `folder`."""
    given = {key: str(value).strip().rstrip("/") for key, value in settings.items() if value}
    if "storage" in given and "://" not in given["storage"]:
        given["storage"] = str((folder / Path(given["storage"]).expanduser()).resolve())
    for key, example in (("tracking_uri", "http://host:5000"), ("optuna_url", "postgresql://…")):
        if "://" not in given.get(key, "://"):
            shown = without_secrets(f"//{given[key]}")[2:]
            raise UserError(f"{key}: {shown!r} has no scheme. Write it as {example}.")
        if key in given:
            # SQLAlchemy's default driver depends on its version. This one is in our extra.
            given[key] = re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", given[key])
    return given


def without_secrets(text: str) -> str:
    """Text with the user and password taken out of each URI in it."""
    text = re.sub(r"(?i)([?&]\w*(?:password|secret|token|sig)\w*=)[^&\s]+", r"\1…", text)
    return re.sub(r"//[^/\s:@]*:\S*@", "//", text)


def _read(path: Path) -> dict[str, str | None]:
    from search_spaces.settings_file import read_settings

    settings = read_settings(path, _MOST_BYTES) or {}
    for key, value in settings.items():
        if key not in KEYS:
            [nearest] = get_close_matches(key, KEYS, n=1, cutoff=0)
            raise UserError(f"{path}: unknown key {key!r}. Did you mean {nearest!r}?")
        if not isinstance(value, str | None):
            raise UserError(f"{path}: {key} must be one line of text.")
    return settings
