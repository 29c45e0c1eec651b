"""Trees over classes. A class is a number, and each tree has one canonical form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Union

Classes = tuple[int, ...]
Split = tuple[Classes, ...]
"""The classes under each child of a node."""
Nested = Union[int, list["Nested"]]  # noqa: UP007


@dataclass(frozen=True, slots=True)
class Tree:
    """Build with `leaf`, `join` or `fan`. A node has two children, or it is a multi-class leaf:
    a specialist with one child for each of its classes."""

    classes: Classes
    children: tuple["Tree", ...] = ()
    split: Split = field(init=False, repr=False, compare=False)
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # An edited tree shares most of its nodes, so these are worked out once for many trees.
        object.__setattr__(self, "split", tuple([child.classes for child in self.children]))
        object.__setattr__(self, "_hash", hash(self.children or self.classes))

    def __hash__(self) -> int:
        return self._hash

    def subtrees(self) -> Iterator["Tree"]:
        """Parents come before their children, and left before right."""
        waiting = [self]
        while waiting:
            tree = waiting.pop()
            yield tree
            waiting += tree.children[::-1]

    def splits(self) -> list[Split]:
        return [tree.split for tree in self.subtrees() if tree.children]

    def mean_depth(self) -> float:
        """Decisions on the way to a class."""
        return sum(len(t.classes) for t in self.subtrees() if t.children) / len(self.classes)

    def to_nested(self) -> Nested:
        return [child.to_nested() for child in self.children] or self.classes[0]


def leaf(label: int) -> Tree:
    return Tree((label,))


def join(children: Iterable[Tree]) -> Tree:
    """A node over `children`, in canonical order. A lone child stands for itself."""
    ordered = tuple(sorted(children, key=lambda child: child.classes[0]))
    if len(ordered) == 1:
        return ordered[0]
    return Tree(classes_of(tuple([child.classes for child in ordered])), ordered)


def fan(classes: Iterable[int]) -> Tree:
    """One decision among all of `classes`."""
    return join(map(leaf, classes))


def from_nested(nested: Nested) -> Tree:
    return join(map(from_nested, nested)) if isinstance(nested, list) else leaf(nested)


def classes_of(split: Split) -> Classes:
    return tuple(sorted(chain.from_iterable(split)))
