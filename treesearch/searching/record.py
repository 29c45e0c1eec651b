"""What a search keeps on disk: `search.json` while it runs, and its results once it ends."""

import secrets
from typing import Any, Literal

from pydantic import BaseModel, Field, PrivateAttr

from treesearch.study.result import StudyResult

SEARCH_FORMAT = 1

Stage = Literal["encoders", "structures", "nodes", "fusion"]
State = Literal["queued", "running", "interrupted", "failed", "finished"]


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
    node_networks: int
    ends: dict[Stage, float]
    done: list[Stage] = []
    team: list[str] = []
    """The jobs of the encoders that structures and nodes are searched on."""
    refit_steps: dict[str, dict[str, int]] = {}
    """By refit, then by job."""

    @property
    def trial_seconds(self) -> float:
        return min(self.trial_steps, self.most_steps) * self.step_seconds + self.validation_seconds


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
    named_share: float
    accuracy: float
    log_loss: float
    efficient: bool = False
    """Whether no other tree is as good in log-loss, cost and names, and better in one."""
    chosen: bool = False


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


class Table(BaseModel):
    title: str
    columns: list[str]
    rows: dict[str, list[float | None]]
    searches: list[str]
    """The search behind each column."""
    test: dict[str, float | None]
    """Of the last column."""


AnyResult = Result | StudyResult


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
    plan: Plan | None = None
    """Of the fold under way."""
    folds: list[FoldResult] = []
    """Those finished so far, until they become the result."""
    result: AnyResult | None = None
    table: Table | None = None
    """Stands in for the result, where the spec asks for one of the paper's tables."""
