"""Yes-or-no attributes of classes, which give splits their names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from search_spaces.tree import Classes, Split, Tree

TABLES = tuple(sorted(Path(__file__).with_name("attribute_tables").glob("*.csv")))
"""The model-labelled tables of the public datasets."""

_OPPOSITES = {
    "mutual": "single",
    "symmetric": "asymmetric",
    "reversible": "irreversible",
    "periodic": "aperiodic",
    "lower body": "upper body",
}


@dataclass(frozen=True, slots=True)
class Attributes:
    values: Mapping[str, Mapping[int, bool]] = field(default_factory=dict)
    """By attribute, then class. A class is left out where the attribute does not apply."""

    def divide(self, attribute: str, classes: Classes) -> Split | None:
        """The (no, yes) classes, if the attribute applies to them all and separates some."""
        known = self.values.get(attribute, {})
        if not all(label in known for label in classes):
            return None
        sides = tuple(tuple(c for c in classes if known[c] is answer) for answer in (False, True))
        return sides if all(sides) else None

    def side_names(self, split: Split) -> tuple[str, ...] | None:
        """A name for each side, such as ("single", "mutual"), if an attribute makes this split."""
        if len(split) != 2:
            return None
        for attribute, known in self.values.items():
            answers = [_common_answer(known, side) for side in split]
            if set(answers) == {False, True}:
                opposite = _OPPOSITES.get(attribute, f"not {attribute}")
                return tuple(attribute if answer else opposite for answer in answers)
        return None

    def named_share(self, tree: Tree) -> float:
        splits = tree.splits()
        return sum(self.side_names(split) is not None for split in splits) / len(splits)


def _common_answer(known: Mapping[int, bool], classes: Iterable[int]) -> bool | None:
    answers = {known.get(label) for label in classes}
    return answers.pop() if len(answers) == 1 else None
