"""What a search keeps on disk: `search.json` while it runs, and its results once it ends."""

import json
import threading
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, PrivateAttr

from treesearch.errors import UserError
from treesearch.workspace import Workspace, checked_name

SEARCH_FORMAT = 1

Stage = Literal["encoders", "structures", "nodes", "fusion"]
State = Literal["running", "interrupted", "failed", "finished"]


class Ledger(BaseModel):
    """The networks that a search has used."""

    keys: dict[str, str] = {}
    """Where each job's network is in the store."""
    trained: int = 0
    reused: int = 0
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
    node_networks: int
    ends: dict[Stage, float]
    done: list[Stage] = []
    refit_steps: dict[str, dict[str, int]] = {}
    """By refit, then by job."""


class NodeResult(BaseModel):
    name: str
    sides: list[list[int]]
    side_names: list[str]
    named: bool
    """Whether an attribute makes this split."""
    own_network: bool
    val_clips: int
    val_accuracy: float | None
    test_clips: int = 0
    test_accuracy: float | None = None
    test_errors: int = 0
    """Wrong predictions whose path first left the true one here."""


class TrialPoint(BaseModel):
    number: int
    state: str
    log_loss: float | None


class FrontPoint(BaseModel):
    kind: str
    cost: float
    """Of a prediction, in flat models."""
    accuracy: float
    log_loss: float


class FoldResult(BaseModel):
    name: str
    clips: dict[str, int]
    tree: list[Any]
    fusion: dict[str, Any]
    size: str
    encoders: int
    ensemble: int
    """Networks in the flat ensemble."""
    training_seconds: dict[str, float]
    nodes: list[NodeResult]
    val: dict[str, float]
    test: dict[str, float]
    trees_scored: int
    trials: list[TrialPoint]
    importance: dict[str, float]
    front: list[FrontPoint]


class PairedTest(BaseModel):
    """McNemar's exact test of two classifiers on the same clips."""

    only_first: int
    only_second: int
    """Clips that only the one or the other got right."""
    p_value: float


class Result(BaseModel):
    """Pooled over the folds."""

    number: int
    """How many times this search has now scored the test split."""
    folds: list[FoldResult]
    test_clips: int
    test: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    against: dict[str, PairedTest]
    """The fused tree against each baseline."""
    val: dict[str, float]


class SearchRecord(BaseModel):
    format: int = SEARCH_FORMAT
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
    ledger: Ledger = Ledger()
    trees_scored: int = 0
    plan: Plan | None = None
    """Of the fold under way."""
    folds: list[FoldResult] = []
    """Those finished so far, until they become the result."""
    result: Result | None = None


class SearchFolder:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.name = name
        self.path = workspace.searches / checked_name(name, "search")
        self._record = self.path / "search.json"
        self._saving = threading.Lock()

    @property
    def journal(self) -> Path:
        return self.path / "optuna.journal"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def results(self, number: int) -> Path:
        return self.path / f"result-{number}"

    def lock(self) -> FileLock:
        """Held by the driver. The system frees it if the driver dies."""
        return FileLock(self.path / "driver.lock", timeout=1)

    def exists(self) -> bool:
        return self._record.is_file()

    def read(self) -> SearchRecord:
        if not self.exists():
            names = ", ".join(search_names(self.path.parent)) or "none"
            raise UserError(
                f"There is no search {self.name!r} in {self.path.parent} (it has: {names})."
            )
        try:
            fields = json.loads(self._record.read_bytes())
            if (version := fields["format"]) <= SEARCH_FORMAT:
                return SearchRecord.model_validate(fields)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self._record} is damaged. Search under another name.") from error
        raise UserError(
            f"{self._record} has format version {version}, and this treesearch reads up to "
            f"{SEARCH_FORMAT}. Upgrade treesearch."
        )

    def observe(self) -> SearchRecord:
        """The record as another process sees it: running only while a driver holds the lock."""
        record = self.read()
        if record.state == "running":
            try:
                with self.lock().acquire(timeout=0):
                    record = self.read()
            except Timeout:
                return record
            if record.state == "running":
                record.state = "interrupted"
        return record

    def finished(self) -> tuple[SearchRecord, Result]:
        record = self.observe()
        if not record.result:
            advice = "Wait for it" if record.state == "running" else "Run its command again"
            raise UserError(f"The search {self.name} has no result yet: {record.state}. {advice}.")
        return record, record.result

    def write(self, record: SearchRecord) -> None:
        with self._saving:
            partial = self._record.with_suffix(".partial")
            partial.write_text(record.model_dump_json(indent=1), encoding="utf-8")
            partial.replace(self._record)


def search_names(searches: Path) -> list[str]:
    return sorted(path.parent.name for path in searches.glob("*/search.json"))
