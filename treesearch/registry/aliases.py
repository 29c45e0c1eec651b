"""Registers a search's tree, and moves an alias only for the better."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from treesearch.errors import UserError
from treesearch.model.model_folder import read_layout
from treesearch.registry.card import model_card
from treesearch.registry.packaging import write_package
from treesearch.registry.reproduction import Reproduction
from treesearch.registry.versions import register, registered_model, versions_of
from treesearch.tracking.client import explained, known_models, open_client
from treesearch.tracking.delivery import catch_up
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import Result, as_metrics
from treesearch.workspace.search_folder import REPORT, SearchFolder


def move_to_search(
    folder: SearchFolder, model: str, alias: str, force: bool, reproduction: Reproduction
) -> dict[str, Any]:
    home, (record, result) = folder.workspace, folder.finished()
    catch_up(folder, record)
    client, _ = open_client(home)
    tags = _version_tags(record, result)
    with FileLock(home.tracking / "registry.lock"), explained(home):
        registered = registered_model(client, model)
        holder = _holder(client, registered, alias)
        if holder and tags.items() <= holder.tags.items():
            return _described(holder, alias, home)
        if holder and not force:
            _check_no_worse(tags, holder, alias, record.spec.get("metric", "log_loss"))
        with _checked_package(folder, record, result, reproduction) as package:
            version = register(client, model, package, record, result, tags)
        earlier = [
            *_earlier_holders(registered, alias),
            *([int(holder.version)] if holder else []),
        ]
        _move(client, version, alias, earlier)
    return _described(version, alias, home)


def move_back(home: Workspace, model: str, alias: str) -> dict[str, Any]:
    client, _ = open_client(home)
    with FileLock(home.tracking / "registry.lock"), explained(home):
        registered = registered_model(client, model)
        if registered is None:
            raise UserError(f"There is no registered model {model!r}. {known_models(client)}")
        versions = {int(v.version): v for v in versions_of(client, model)}
        earlier = [number for number in _earlier_holders(registered, alias) if number in versions]
        if not earlier:
            raise UserError(f"No earlier version of {model} has held the alias {alias}.")
        version = versions[earlier.pop()]
        _move(client, version, alias, earlier)
    return _described(version, alias, home)


@contextmanager
def _checked_package(
    folder: SearchFolder, record: SearchRecord, result: Result, reproduction: Reproduction
) -> Iterator[Path]:
    """The model with its card, and its own report: the search's changes if it is extended."""
    results = folder.results(result.number)
    layout = read_layout(results / "model")
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch) / "package"
        write_package(results / "model", layout, model_card(record, result, layout), package)
        reproduction.check(package, results / "sample.npz")
        if (results / REPORT).is_file():
            shutil.copyfile(results / REPORT, package / REPORT)
        yield package


def _version_tags(record: SearchRecord, result: Result) -> dict[str, str]:
    """The validation figures come from the predictions stored before any refit."""
    figures = as_metrics("val", result.val)
    others = {f"val_{name}": figures[f"val/{name}"] for name in ("balanced_accuracy", "macro_f1")}
    return {
        "search": record.name,
        "dataset": record.dataset,
        "protocol": record.protocol,
        "fingerprint": record.fingerprint,
        "split": record.split_digest,
        "times_tested": str(result.number),
        "val_log_loss": repr(result.val["fused_log_loss"]),
        "val_accuracy": repr(result.val["fused"]),
        "test_accuracy": repr(result.test["fused"]),
    } | {tag: repr(value) for tag, value in others.items() if value is not None}


def _check_no_worse(
    candidate: dict[str, str], holder: ModelVersion, alias: str, metric: str
) -> None:
    """By the candidate's `metric`, unless the holder is too old to have it."""
    metric = metric if f"val_{metric}" in holder.tags else "log_loss"
    tag, sign = f"val_{metric}", 1 if metric == "log_loss" else -1
    if any(holder.tags.get(key) != candidate[key] for key in ("fingerprint", "split")):
        reason = "was validated on other data or another split, so the two cannot be compared"
    elif sign * (theirs := float(holder.tags[tag])) < sign * (own := float(candidate[tag])):
        reason = f"has the better validation {metric}: {theirs:.4f} against {own:.4f}"
    else:
        return
    raise UserError(
        f"Version {holder.version}, which holds {holder.name}@{alias}, {reason}.\n"
        f"  holder:    {_standing(holder.tags)}\n"
        f"  candidate: {_standing(candidate)}\n"
        "Nothing was registered. Use --force to promote it all the same, or another --alias."
    )


def _standing(tags: dict[str, str]) -> str:
    if "val_log_loss" not in tags:
        return "not registered by treesearch"
    return (
        f"search {tags['search']}, {tags['dataset']} ({tags['fingerprint'][:12]}), "
        f"{tags['protocol']}, validation log-loss {float(tags['val_log_loss']):.4f}, "
        f"accuracy {float(tags['val_accuracy']):.1%}"
    )


def _holder(
    client: MlflowClient, registered: RegisteredModel | None, alias: str
) -> ModelVersion | None:
    if registered is None or alias not in registered.aliases:
        return None
    return client.get_model_version_by_alias(registered.name, alias)


def _earlier_holders(registered: RegisteredModel | None, alias: str) -> list[int]:
    return json.loads(registered.tags.get(f"earlier.{alias}", "[]")) if registered else []


def _move(client: MlflowClient, version: ModelVersion, alias: str, earlier: list[int]) -> None:
    client.set_registered_model_tag(version.name, f"earlier.{alias}", json.dumps(earlier))
    client.set_registered_model_alias(version.name, alias, version.version)


def _described(version: ModelVersion, alias: str, home: Workspace) -> dict[str, Any]:
    return {
        "model_uri": f"models:/{version.name}@{alias}",
        "version": int(version.version),
        "search": version.tags.get("search"),
        "run_id": version.run_id,
        "tracking_uri": home.shown_tracking_uri,
    }
