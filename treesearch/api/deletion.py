"""The `delete` command. It refuses what something else still needs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from filelock import FileLock

from treesearch.api.listing import checked_kind, dataset_names
from treesearch.data.sharing import stored_file
from treesearch.errors import UserError
from treesearch.registry.versions import delete_version, registered_model, versions_of
from treesearch.tracking.client import explained, known_models, open_client
from treesearch.tracking.search_runs import delete_runs, find_run
from treesearch.workspace import Where, Workspace, checked_name
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import SearchFolder, all_searches


@dataclass(frozen=True, slots=True)
class _Deletion:
    what: str
    needed_by: list[str]
    carry_out: Callable[[], None]


def delete(
    kind: str,
    name: str,
    *,
    confirm: Callable[[str], bool] = lambda what: True,
    workspace: Where = None,
) -> dict[str, Any]:
    """Delete a `dataset`, a `search`, or a `model`: all its versions, or one as `NAME/VERSION`.

    `confirm` is told what would go, before anything does.
    """
    home, kind = Workspace.locate(workspace), checked_kind(kind)
    home.check_writable()

    def checked() -> _Deletion:
        deletion = {"dataset": _dataset, "search": _search, "model": _model}[kind](name, home)
        if deletion.needed_by:
            raise UserError(
                f"The {kind} {name} is needed by {', '.join(deletion.needed_by)}. Nothing was "
                "deleted. Delete what needs it first."
            )
        return deletion

    if agreed := confirm(checked().what):
        # Something may have come to need it while the user was asked.
        checked().carry_out()
    return {"kind": kind, "name": name, "deleted": agreed}


def _dataset(name: str, home: Workspace) -> _Deletion:
    if checked_name(name, "dataset") not in (names := dataset_names(home)):
        raise UserError(f"There is no dataset {name!r} (there are: {', '.join(names) or 'none'}).")

    def carry_out() -> None:
        if home.storage and (file := stored_file(home, name)):
            home.files().delete(f"datasets/{name}.json")
            home.files().delete(f"datasets/{file}")
        for folder in (home.root, *home.root.glob("copies/*")):
            for suffix in (".parquet", ".png"):
                (folder / "datasets" / f"{name}{suffix}").unlink(missing_ok=True)

    users = [f"the search {record.name}" for record in _records(home) if record.dataset == name]
    return _Deletion(f"the dataset {name}, but not the files it was read from", users, carry_out)


def _search(name: str, home: Workspace) -> _Deletion:
    folder, record = SearchFolder(home, name), None
    try:
        record = folder.observe()
    except UserError:
        if not folder.exists():
            raise
    if record and record.state in ("running", "queued"):
        raise UserError(f"The search {name} is {record.state}. First: treesearch stop {name}")
    place, run = folder.workspace, None
    users = [f"the search {r.name}" for r in _records(home) if name in _searches_used(r)]
    if record and place.has_tracking():
        client, experiment = open_client(place)
        with explained(place):
            # A table has no run of its own.
            run = None if record.table else find_run(client, experiment, record)
            versions = [v for v in versions_of(client) if run and v.run_id == run.info.run_id]
        users += [f"the model {version.name}/{version.version}" for version in versions]

    def carry_out() -> None:
        folder.delete()
        if record and run:
            with explained(place):
                delete_runs(client, record, run)

    return _Deletion(f"the search {name}, with its results and its MLflow runs", users, carry_out)


def _model(name: str, home: Workspace) -> _Deletion:
    model, _, number = name.partition("/")
    place = home.of("model", model)
    client, _ = open_client(place)
    with explained(place):
        registered = registered_model(client, model)
        versions = [v for v in versions_of(client, model) if number in ("", str(v.version))]
    if not registered or (number and not versions):
        raise UserError(f"There is no model {name}. {known_models(client)}")
    if aliases := [alias for alias, held in registered.aliases.items() if str(held) == number]:
        raise UserError(
            f"{name} holds the alias {aliases[0]}, so it was not deleted. Move the alias with "
            f"`promote` or `rollback`, or delete the whole model {model}."
        )

    def carry_out() -> None:
        with FileLock(place.tracking / "registry.lock"), explained(place):
            for version in versions:
                delete_version(client, version, place)
            if not number:
                client.delete_registered_model(model)
                home.forget("model", model)

    what = f"version {number} of" if number else f"all {len(versions)} versions of"
    return _Deletion(f"{what} the model {model}", [], carry_out)


def _records(home: Workspace) -> list[SearchRecord]:
    """Of every search that can be read, also those that others put in the storage."""
    records = []
    for folder in all_searches(home):
        with suppress(UserError):
            records.append(folder.read())
    return records


def _searches_used(record: SearchRecord) -> set[str]:
    """In a record, a search's name is followed by `/SIDE` or by a digest in brackets."""
    references = [record.spec.get("network.start"), *(record.spec.get("study.carried") or ())]
    names = {str(text).replace("/", " ").partition(" ")[0] for text in references if text}
    return names | set(record.table.searches if record.table else ())
