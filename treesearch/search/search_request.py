"""A search as it was asked for, checked against its data and against an earlier one."""

import platform
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from urllib.parse import urlsplit

from search_spaces.loader import Overrides, SpecSource, flattened, load_spec
from search_spaces.spec import Spec
from treesearch.data.dataset import open_dataset
from treesearch.errors import UserError
from treesearch.search.budget import check_budget, parse_budget
from treesearch.search.task import Task
from treesearch.version import __version__
from treesearch.workspace import Where, Workspace
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import SearchFolder

_LIBRARIES = ("torch", "ray", "optuna", "mlflow", "numpy")
# A search may go on with other values of these.
_FREE_SETTINGS = ("budget", "resources.")
# What a search had whose record is older than these keys.
_UNRECORDED_SETTINGS = {
    "network.backbone": "stgcn",
    "network.checkpoint": None,
    "metric": "log_loss",
}
# Their defaults have changed since format 1, and a search of that format goes on with the new.
_NEW_DEFAULTS = (
    "encoders.first_trials",
    "structures.trials",
    "nodes.share",
    "nodes.max_networks",
    "fusion.methods",
    "ms2l.mode",
)


@dataclass(frozen=True, slots=True)
class SearchRequest:
    spec: Spec
    data: str
    folder: SearchFolder
    flags: dict[str, str | None]
    """The storage and the tracking URI, where a flag gave them."""

    @classmethod
    def of(
        cls,
        spec: SpecSource,
        data: str,
        name: str | None,
        budget: str | None,
        overrides: Overrides,
        workspace: Where,
        address: str | None,
        **flags: str | None,
    ) -> SearchRequest:
        home, settings = Workspace.locate(workspace, address=address), load_spec(spec, overrides)
        if budget is not None:
            settings = settings.model_copy(update={"budget": str(budget)})
        parse_budget(settings.budget)
        name = name or f"{data[:70]}-{datetime.now():%Y%m%d-%H%M%S}"
        folder, known = SearchFolder(home, name, **flags), SearchFolder(home, name)
        if folder.files is not known.files and known.exists():
            raise UserError(
                f"The search {name} exists in {known.files.name}. Choose another --name."
            )
        return cls(settings, data, folder, flags)

    def checked(self, task_type: type[Task]) -> tuple[Task, SearchRecord]:
        """The work to do, and the record that it would start with."""
        home, seconds = self.folder.workspace, parse_budget(self.spec.budget)
        task = task_type(open_dataset(self.data, home), self.spec, home)
        facts = task.facts
        check_budget(seconds, facts.clips, facts.folds)
        versions = {"python": platform.python_version(), "treesearch": __version__}
        return task, SearchRecord(
            name=self.folder.name,
            dataset=self.data,
            fingerprint=task.dataset.fingerprint,
            protocol=facts.protocol,
            split_digest=facts.split_digest,
            note=facts.note,
            classes=list(facts.classes),
            spec=flattened(self.spec.model_dump(mode="json"))
            | {"protocol": facts.protocol}
            | facts.settings,
            versions=versions | {name: version(name) for name in _LIBRARIES},
            budget=seconds,
            tracking_uri=home.shown_tracking_uri if home.tracked else "",
            studies=_studies(home.optuna_url),
        )

    def remember(self) -> None:
        self.folder.workspace.remember("search", self.folder.name, **self.flags)


def carried_on(earlier: SearchRecord, asked: SearchRecord, folds: int) -> SearchRecord:
    """The earlier record, ready to be resumed or extended as now asked."""
    old, new = (
        {"data": r.fingerprint[:12], "split": r.split_digest[:12], "optuna_url": r.studies}
        | _UNRECORDED_SETTINGS
        | r.spec
        for r in (earlier, asked)
    )
    free = _FREE_SETTINGS + (_NEW_DEFAULTS if earlier.format == 1 else ())
    changes = [
        f"  {key}: {old[key]} -> {new[key]}"
        for key in new
        if key in old and old[key] != new[key] and not key.startswith(free)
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
            check_budget(asked.budget, 0, folds, used=earlier.seconds)
        earlier.budget, earlier.spec, earlier.plan = asked.budget, asked.spec, None
    if earlier.format < asked.format:
        earlier.format, earlier.spec = asked.format, asked.spec
    earlier.state, earlier.tracking_uri = "running", asked.tracking_uri
    return earlier


def _studies(url: str | None) -> str | None:
    """Without the host, which may have another name from another machine."""
    return url and f"{urlsplit(url).scheme}://…{urlsplit(url).path}"
