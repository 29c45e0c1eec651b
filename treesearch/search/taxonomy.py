"""What is known of the classes before a search: names, attributes and the tree's fixed top."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from search_spaces.attributes import TABLES, Attributes
from search_spaces.builders import attribute_tree, paper_tree
from search_spaces.spec import Spec, StructuresSection
from search_spaces.tree import Classes, Split, Tree, fan, join, leaf
from treesearch.data.tables import read_table
from treesearch.errors import UserError

ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "1.0"), True) | dict.fromkeys(
    ("no", "n", "false", "0", "0.0"), False
)
NO_ANSWER = ("", "-", "n/a", "na")
_CLASSES_NAMED = 2


@dataclass(frozen=True, slots=True)
class Taxonomy:
    classes: tuple[str, ...]
    attributes: Attributes
    top: Tree

    @classmethod
    def of(cls, classes: tuple[str, ...], spec: Spec) -> Taxonomy:
        attributes = attributes_of(classes, spec)
        return cls(classes, attributes, _fixed_top(spec.structures, classes, attributes))

    def side_names(self, split: Split) -> tuple[str, ...]:
        """A lone class goes by its own name, a group by its attribute or its first classes."""
        named = self.attributes.side_names(split) or [self.group_name(side) for side in split]
        return tuple(
            self.classes[side[0]] if len(side) == 1 else name
            for side, name in zip(split, named, strict=True)
        )

    def group_name(self, classes: Classes) -> str:
        shown = ", ".join(self.classes[label] for label in classes[:_CLASSES_NAMED])
        hidden = len(classes) - _CLASSES_NAMED
        return f"{shown} and {hidden} more" if hidden > 0 else shown

    def node_name(self, split: Split) -> str:
        sides = self.side_names(split)
        return " vs ".join(sides) if len(sides) == 2 else f"one of {len(sides)}: {sides[0]}, …"


def attributes_of(classes: Sequence[str], spec: Spec) -> Attributes:
    if spec.attributes:
        return read_attributes(Path(spec.attributes).expanduser(), classes)
    return _shipped_attributes(classes)


def find_name(name: str, names: Sequence[str], key: str, kind: str = "class") -> int:
    """Where the name that a spec's `key` gives is among `names`, in any letter case."""
    folded = [_folded(other) for other in names]
    if name in names or _folded(name) in folded:
        return names.index(name) if name in names else folded.index(_folded(name))
    nearest = get_close_matches(name, names, n=1, cutoff=0)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else "There is none."
    raise UserError(f"{key}: {name!r} is not a {kind}. {advice}")


def read_attributes(path: Path, classes: Sequence[str]) -> Attributes:
    """Read a table with a `class` column and a yes-or-no column for each attribute.

    A column without one yes or no, such as remarks, is passed over.
    """
    table = read_table(path, ["class"])
    table = table[table["class"] != ""]
    listed = [_folded(name) for name in table["class"]]
    rows = dict(zip(listed, table.index, strict=True))
    if twice := [name for name, count in Counter(listed).items() if count > 1]:
        raise UserError(f"{path} lists the class {twice[0]!r} twice. Keep one row.")
    if missing := [name for name in classes if _folded(name) not in rows]:
        raise UserError(f"{path} has no row for the class {missing[0]!r}. Add one.")
    values: dict[str, dict[int, bool]] = {}
    answered = table.drop(columns="class").map(lambda cell: cell.strip().lower() in ANSWERS).any()
    if not answered.any():
        raise UserError(f"{path} has no attribute. Give each a column of yes and no.")
    for column in answered.index[answered]:
        for label, name in enumerate(classes):
            row = rows[_folded(name)]
            answer = table.at[row, column].strip().lower()
            if answer in ANSWERS:
                values.setdefault(_attribute_name(column), {})[label] = ANSWERS[answer]
            elif answer not in NO_ANSWER:
                raise UserError(
                    f"{path}, row {row}, column {column!r}: {answer!r} is not yes, no or empty."
                )
    return Attributes(values)


def _shipped_attributes(classes: Sequence[str]) -> Attributes:
    for path in TABLES:
        if set(map(_folded, classes)) <= set(map(_folded, read_table(path, ["class"])["class"])):
            return read_attributes(path, classes)
    return Attributes()


def _fixed_top(
    wanted: StructuresSection, classes: tuple[str, ...], attributes: Attributes
) -> Tree:
    everything = tuple(range(len(classes)))
    if wanted.top and wanted.split_by:
        raise UserError("structures.top and structures.split_by both fix the tree. Give one.")
    if isinstance(wanted.top, list):
        return _listed_tree(wanted.top, classes)
    order = [_attribute_name(name) for name in wanted.split_by]
    if unknown := [name for name in order if name not in attributes.values]:
        raise UserError(
            f"structures.split_by: {unknown[0]!r} is not among the attributes "
            f"({', '.join(attributes.values) or 'there are none: set `attributes`'})."
        )
    if not wanted.top:
        return attribute_tree(everything, attributes, order)
    top = paper_tree(everything, attributes)
    if top == fan(everything) and len(classes) > 2:
        raise UserError(
            "The paper's tree needs the attributes mutual, symmetric, reversible, periodic or "
            "lower body, and none of them divides these classes. Set `attributes` to a table."
        )
    return top


def _listed_tree(listed: list[Any], classes: tuple[str, ...]) -> Tree:
    def build(item: Any) -> Tree:
        if not isinstance(item, list):
            return leaf(find_name(str(item), classes, "structures.top"))
        if not item or (len(item) > 2 and any(isinstance(child, list) for child in item)):
            raise UserError("structures.top: each list must hold two branches, or only classes.")
        return join(map(build, item))

    tree = build(listed)
    counts = Counter(tree.classes)
    for label, name in enumerate(classes):
        if counts[label] != 1:
            raise UserError(
                f"structures.top lists {name!r} {counts[label]} times. List every class once."
            )
    return tree


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _attribute_name(header: str) -> str:
    return _folded(header.replace("_", " "))
