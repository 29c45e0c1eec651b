"""The kinds of search, by the spec's `task`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from treesearch.search.task import Task


def task_type(name: str) -> type[Task]:
    """Each is imported when it is asked for, since they load PyTorch."""
    if name == "study":
        from treesearch.cohort.cohort_search import CohortSearch

        return CohortSearch
    from treesearch.search.tree_search import TreeSearch

    return TreeSearch
