"""What a driver needs to know of the work: a search of action trees, or a cohort study."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from search_spaces.spec import Spec
from trainables.job import Clips
from treesearch.data.dataset import Dataset
from treesearch.workspace import Workspace
from treesearch.workspace.record import SearchRecord, StoredResult
from treesearch.workspace.result import Result

if TYPE_CHECKING:
    from treesearch.search.context import Context


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskFacts:
    protocol: str
    split_digest: str
    note: str
    classes: tuple[str, ...]
    clips: int
    folds: int
    settings: dict[str, Any]
    """Laid over the spec in the record: digests of what it names by path or by search."""


class Task(Protocol):
    dataset: Dataset
    facts: TaskFacts

    def __init__(self, dataset: Dataset, spec: Spec, workspace: Workspace) -> None:
        """Checks the spec against the data."""

    def prepared(self, dry_run: bool = False) -> Clips:
        """Called before Ray starts."""

    def estimate(self, context: Context, record: SearchRecord) -> dict[str, Any]:
        """What the budget would buy on these workers."""

    def run(self, context: Context, record: SearchRecord, results: Path) -> None: ...

    def result(self, record: SearchRecord, results: Path, number: int) -> StoredResult:
        """Called once the workers have stopped."""

    @staticmethod
    def report(record: SearchRecord, result: Result, results: Path) -> str:
        """An HTML page that holds no clip, id or path."""
