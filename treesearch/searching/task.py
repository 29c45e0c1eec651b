"""What a driver needs to know of the work: a search of action trees, or a study of people."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from search_spaces.spec import Spec
from trainables.job import Clips
from treesearch.data.dataset import Dataset
from treesearch.searching.record import AnyResult, SearchRecord
from treesearch.workspace import Workspace

if TYPE_CHECKING:
    from treesearch.searching.context import Context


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

    def prepared(self) -> Clips: ...

    def estimate(self, context: "Context", record: SearchRecord) -> dict[str, Any]:
        """What the budget would buy on these workers."""

    def run(self, context: "Context", record: SearchRecord, results: Path) -> None: ...

    def result(self, record: SearchRecord, results: Path, number: int) -> AnyResult:
        """Called once the workers have stopped."""


def task_of(dataset: Dataset, spec: Spec, workspace: Workspace) -> Task:
    if spec.task == "study":
        from treesearch.study.task import Study

        return Study(dataset, spec, workspace)
    from treesearch.searching.tree_search import TreeSearch

    return TreeSearch(dataset, spec, workspace)
