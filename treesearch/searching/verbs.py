"""Start, resume, extend and describe searches."""

import platform
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from treesearch.errors import UserError
from treesearch.searching.budget import Clock, check_budget, parse_budget
from treesearch.searching.record import SearchFolder, SearchRecord, search_names
from treesearch.searching.summary import describe
from treesearch.workspace import Workspace

if TYPE_CHECKING:
    from treesearch.searching.specs import Overrides

_LIBRARIES = ("skeleton-treesearch", "torch", "ray", "optuna", "mlflow", "numpy")
# A search may go on with other values of these.
_FREE_SETTINGS = ("budget", "resources.")


def search(
    spec: str | Path = "auto",
    *,
    data: str,
    name: str | None = None,
    budget: str | None = None,
    overrides: "Overrides" = (),
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """Search for the best tree on the dataset `data`.

    `spec` is a preset or a YAML file, and `overrides` holds values by dotted key. Under the name
    of an earlier search, this resumes it, or extends it if the budget is larger.
    """
    clock = Clock()
    # Imported here, so that the budget counts the imports and `status` does not wait for them.
    from trainables.job import digest
    from treesearch.data.dataset import open_dataset
    from treesearch.searching.preparation import Selection
    from treesearch.searching.specs import flattened, load_spec
    from treesearch.searching.taxonomy import Taxonomy

    home = Workspace.locate(workspace)
    settings = load_spec(spec, overrides)
    if budget is not None:
        settings = settings.model_copy(update={"budget": str(budget)})
    seconds = parse_budget(settings.budget)
    dataset = open_dataset(data, home)
    folder = SearchFolder(home, name or f"{data[:80]}-{datetime.now():%Y%m%d-%H%M%S}")
    selection = Selection.of(dataset, settings.protocol)
    protocol = selection.protocol
    taxonomy = Taxonomy.of(selection.classes, settings)
    check_budget(seconds, len(selection.rows), len(protocol.folds))
    # The table's content stands for its path, which must not reach MLflow.
    table = digest(asdict(taxonomy.attributes))[:12] if taxonomy.attributes.values else None
    record = SearchRecord(
        name=folder.name,
        dataset=data,
        fingerprint=dataset.fingerprint,
        protocol=protocol.name,
        split_digest=selection.split_digest,
        note=protocol.note,
        classes=list(selection.classes),
        spec=flattened(settings.model_dump(mode="json"))
        | {"protocol": protocol.name, "attributes": table},
        versions={"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        budget=seconds,
        tracking_uri=home.tracking_uri,
    )
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        held = folder.lock().acquire()
    except Timeout:
        raise UserError(
            f"The search {folder.name} is running already. Follow it with `treesearch status "
            f"{folder.name}`, or choose another --name."
        ) from None
    with held:
        if folder.exists():
            record = _carried_on(folder.read(), record)
            clock.add_earlier_runs(record.seconds)
        if record.state != "finished":
            from treesearch.searching.driver import Driver

            Driver(home, folder, record, settings, selection, taxonomy, clock).run()
    return describe(record)


def status(name: str | None = None, *, workspace: str | Path | None = None) -> dict[str, Any]:
    """Describe one search, or under `searches` all of them."""
    home = Workspace.locate(workspace)
    if name is None:
        return {"searches": [status(n, workspace=home.root) for n in search_names(home.searches)]}
    return describe(SearchFolder(home, name).observe())


def _carried_on(earlier: SearchRecord, asked: SearchRecord) -> SearchRecord:
    """The earlier record, ready to be resumed or extended as now asked."""
    old, new = (
        {"data": record.fingerprint[:12], "split": record.split_digest[:12]} | record.spec
        for record in (earlier, asked)
    )
    changes = [
        f"  {key}: {old[key]} -> {new[key]}"
        for key in new
        if key in old and old[key] != new[key] and not key.startswith(_FREE_SETTINGS)
    ]
    if changes:
        raise UserError(
            "\n".join([f"The search {asked.name} exists, and differs in:", *changes])
            + "\nChoose another --name."
        )
    if earlier.state == "finished" and asked.budget <= earlier.budget:
        return earlier
    if asked.budget > earlier.budget:
        if earlier.state == "finished":
            folds = len(earlier.result.folds) if earlier.result else 1
            check_budget(asked.budget, 0, folds, used=earlier.seconds)
        earlier.budget, earlier.spec, earlier.plan = asked.budget, asked.spec, None
    earlier.state, earlier.tracking_uri = "running", asked.tracking_uri
    return earlier
