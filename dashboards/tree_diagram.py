"""A tree as the report draws it: what each node decides, how well, and from what."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Facts = Mapping[str, Any]
Decision = frozenset[frozenset[int]]

# A body part is named if it carries this much, and this much of what the first carries.
LEAST_SHARE, _LEAST_OF_FIRST = 0.1, 0.5


@dataclass(frozen=True, slots=True)
class Branch:
    members: Sequence[int]
    node: Facts | None = None
    """None for a class."""
    number: int = 0
    children: Sequence[Branch] = ()

    @classmethod
    def of(cls, nodes: Sequence[Facts]) -> Branch:
        """`nodes` begin with the root, and are numbered in their order."""
        below: dict[frozenset[int], Branch] = {}
        for number, node in reversed(list(enumerate(nodes, start=1))):
            children = [below.get(frozenset(side)) or cls(side) for side in node["sides"]]
            members = [label for child in children for label in child.members]
            below[frozenset(members)] = cls(members, node, number, children)
        return below[frozenset(members)]

    @property
    def depth(self) -> int:
        return max((1 + child.depth for child in self.children), default=0)

    @property
    def reliance(self) -> Facts | None:
        """None also for a node at chance, which relies on nothing."""
        if not self.node or not (found := self.node["reliance"]):
            return None
        if self.node["test_balanced_accuracy"] <= 1 / len(self.children):
            return None
        parts = sorted(found["parts"].items(), key=lambda part: -part[1])
        least = max(LEAST_SHARE, _LEAST_OF_FIRST * parts[0][1])
        return found | {"named": [(name, share) for name, share in parts if share >= least]}

    def decisions(self) -> Iterator[Branch]:
        if self.node:
            yield self
        for child in self.children:
            yield from child.decisions()

    def groups(self, most: int) -> list[list[int]]:
        """The classes in order, in runs of at most so many that keep small subtrees whole."""
        if len(self.members) <= most:
            return [list(self.members)]
        runs: list[list[int]] = [[]]
        for group in (group for child in self.children for group in child.groups(most)):
            if len(runs[-1]) + len(group) > most:
                runs.append([])
            runs[-1] += group
        return runs


def decision_of(node: Facts) -> Decision:
    return frozenset(map(frozenset, node["sides"]))


def nodes_by_decision(folds: Sequence[Facts]) -> dict[Decision, list[Facts]]:
    """The node of each fold that makes the decision. Those that most folds make come first."""
    made = defaultdict(list)
    for node in (node for fold in folds for node in fold["nodes"]):
        made[decision_of(node)].append(node)
    return dict(sorted(made.items(), key=lambda item: -len(item[1])))


def pooled_accuracy(nodes: Sequence[Facts]) -> tuple[float | None, int]:
    """Of one decision over the folds that make it, and the test clips that it is on."""
    clips = sum(node["test_clips"] for node in nodes)
    right = sum(node["test_clips"] * (node["test_accuracy"] or 0) for node in nodes)
    return right / clips if clips else None, clips
