"""A tree as indented rows, for the report and the terminal alike. Needs no other library."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def tree_rows(nodes: Sequence[Mapping[str, Any]], class_count: int) -> Iterator[dict[str, Any]]:
    """A row for each node and class: its `branch` drawing, `name`, its `members`,
    and its `node`, which is None for a class."""
    under = {frozenset(label for side in node["sides"] for label in side): node for node in nodes}
    waiting = [(list(range(class_count)), "all classes", "", "")]
    while waiting:
        members, name, branch, indent = waiting.pop()
        node = under.get(frozenset(members))
        yield {"branch": branch, "name": name, "members": members, "node": node}
        if node:
            sides: list[tuple[list[int], str]] = list(
                zip(node["sides"], node["side_names"], strict=True)
            )
            *others, last = sides
            waiting.append((*last, f"{indent}└─ ", f"{indent}   "))
            waiting += [(*side, f"{indent}├─ ", f"{indent}│  ") for side in reversed(others)]
