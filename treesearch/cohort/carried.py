"""Nodes that a study takes, already trained, from a search of actions."""

from dataclasses import dataclass

from search_spaces.tree import Split
from trainables.job import Job, Recipe
from treesearch.errors import UserError
from treesearch.search.overlap import HeldOut
from treesearch.search.taxonomy import find_name
from treesearch.search.transfer import Pretrained
from treesearch.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Carried:
    """A node of another search: its first encoder, read at one of its splits."""

    pretrained: Pretrained
    sides: Split

    @classmethod
    def of(cls, reference: str, held_out: HeldOut, workspace: Workspace) -> Carried:
        search, slash, side = reference.partition("/")
        if not slash:
            raise UserError(
                f"study.carried: write {reference!r} as SEARCH/SIDE, like ntu/symmetric."
            )
        pretrained = Pretrained.from_search(search, held_out, workspace)
        if pretrained.body.dimensions > held_out.dataset.layout.dimensions:
            raise UserError(
                f"study.carried: the search {search} learned from 3D clips, and these are 2D. "
                "Carry a node of 2D data, or fine-tune with network.start."
            )
        named = [
            (n, s, i) for s, names in pretrained.side_names.items() for i, n in enumerate(names)
        ]
        names = [name for name, _, _ in named]
        _, split, yes = named[
            find_name(side, names, "study.carried", f"side of a node in {search}")
        ]
        no = tuple(label for other in split if other != split[yes] for label in other)
        return cls(pretrained, (no, split[yes]))

    def job(self) -> Job:
        return Job(
            architecture=self.pretrained.architecture,
            recipe=Recipe(steps=0),
            groups=self.pretrained.trained.groups,
            train="",
            score="",
            start=self.pretrained.trained.key,
            freeze_statistics=True,
        )
