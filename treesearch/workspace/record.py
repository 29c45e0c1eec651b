"""What a search keeps on disk: `search.json` while it runs, and its results once it ends."""

import secrets
from typing import Any, Literal

from pydantic import BaseModel, Field, PrivateAttr

from treesearch.workspace.cohort_result import CohortResult
from treesearch.workspace.tree_result import FoldResult, TreeResult

SEARCH_FORMAT = 2

State = Literal["queued", "running", "interrupted", "failed", "finished"]

_SHOWN_FIELDS = {
    "name",
    "state",
    "dataset",
    "protocol",
    "note",
    "classes",
    "run_id",
    "tracking_uri",
    "budget",
    "trees_scored",
}


class Ledger(BaseModel):
    """The networks that a search has used."""

    keys: dict[str, str] = {}
    """Where each job's network is in the store."""
    trained: int = 0
    reused: int = 0
    busy_seconds: float = 0.0
    """What workers have spent on trainings, with their validation and checkpoints."""
    _this_run: set[str] = PrivateAttr(default_factory=set)

    def note(self, job_key: str, stored_key: str, *, reused: bool) -> None:
        if job_key not in self._this_run:
            self._this_run.add(job_key)
            self.keys = self.keys | {job_key: stored_key}  # A copy: another thread may be saving.
            self.reused += reused
            self.trained += not reused


class Plan(BaseModel):
    """How a fold spends its time. Times are seconds of the whole search's budget."""

    size: str
    step_seconds: float
    clip_seconds: float
    """To score one clip."""
    validation_seconds: float
    """All the scoring that an encoder trial does."""
    trial_steps: int
    """What one encoder trial may cost, in plain steps."""
    most_steps: int
    voters: int
    ends: dict[str, float]
    """By stage, in order. Each kind of search names its own."""

    @property
    def trial_seconds(self) -> float:
        return min(self.trial_steps, self.most_steps) * self.step_seconds + self.validation_seconds


class TreePlan(Plan):
    screening_steps: int
    """What one short trial may cost, in plain steps. 0: there are none."""
    node_networks: int
    """The most that a tree may have."""
    node_steps: int = 0
    """What one node trial may cost, in plain steps, once the first has begun."""
    node_rounds: int
    """How often the node stage hands its scores back to the structure search."""
    shortfall: str = ""
    """Why no network is trained, if none is."""
    done: list[str] = []
    team: str = ""
    """A digest of the voters that structures and nodes have been searched on."""
    tried_nodes: list[list[list[int]]] = []
    """The splits that have a study."""
    refit_steps: dict[str, dict[str, int]] = {}
    """By refit, then by job."""
    refit_shards: dict[str, dict[str, int]] = {}


class PaperTable(BaseModel):
    title: str
    columns: list[str]
    rows: dict[str, list[float | None]]
    searches: list[str]
    """The search behind each column."""
    test: dict[str, float | None]
    """Of the last column."""


StoredResult = TreeResult | CohortResult


class SearchRecord(BaseModel):
    format: int = SEARCH_FORMAT
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    """Tells its studies and runs from those of a namesake in another workspace."""
    name: str
    state: State = "running"
    dataset: str
    fingerprint: str
    protocol: str
    split_digest: str
    note: str
    classes: list[str]
    spec: dict[str, Any]
    versions: dict[str, str]
    budget: float
    seconds: float = 0.0
    progress: str = ""
    tracking_uri: str
    run_id: str | None = None
    studies: str | None = None
    """Optuna's database, if it has one."""
    workers: int = 0
    ledger: Ledger = Ledger()
    trees_scored: int = 0
    plan: TreePlan | Plan | None = None
    """Of the fold under way."""
    folds: list[FoldResult] = []
    """Those finished so far, until they become the result."""
    result: StoredResult | None = None
    table: PaperTable | None = None
    """Stands in for the result, where the spec asks for one of the paper's tables."""

    def facts(self) -> dict[str, Any]:
        """The search as `--json` prints it."""
        worker_seconds = max(self.workers * self.seconds, 1)
        facts: dict[str, Any] = self.model_dump(include=_SHOWN_FIELDS) | {
            "progress": self.progress if self.state == "running" else "",
            "seconds": round(self.seconds, 1),
            "networks_trained": self.ledger.trained,
            "networks_reused": self.ledger.reused,
            "worker_utilisation": self.ledger.busy_seconds / worker_seconds,
            "test": None,
        }
        if table := self.table:
            return facts | {"table": table.model_dump(exclude={"test"}), "test": table.test}
        return facts | (self.result.facts() if self.result else {})
