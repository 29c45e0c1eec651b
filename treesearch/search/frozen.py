"""A fold's winner as a spec holds it, and its training over again without any search.

No clock is read: each network runs the steps that it ran before. So on a CPU, the search's own
seed gives the same networks and the same result, however busy the machine is.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from search_spaces.spec import Spec
from search_spaces.tree import from_nested
from trainables.job import Groups, Job, Recipe
from trainables.network import Architecture
from treesearch.errors import UserError
from treesearch.model.fusion import one_each
from treesearch.search.candidate import Choice
from treesearch.search.context import FoldContext, Member
from treesearch.search.stages.refit import trained_on, with_refitted
from treesearch.search.team import Team
from treesearch.search.voters import Voter


class FrozenNetwork(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Literal["voter", "baseline", "node"]
    start: Literal["nothing", "network.start", "pretraining", "encoder"]
    """A node's `pretraining` is its encoder's."""
    architecture: Architecture
    groups: Groups | None = None
    """None: one output for every class."""
    shared_blocks: int = 0
    self_training: bool = False
    pretraining: Recipe | None = None
    training: Recipe
    refit: Recipe | None = None


class FrozenFold(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seed: int
    """The search's. Another seed moves every network's by as much."""
    classes: list[str]
    tree: list[Any]
    method: str
    ridge_place: int | None = None
    networks: list[FrozenNetwork]


def freeze(context: FoldContext, team: Team, before: Choice, after: Choice) -> dict[str, Any]:
    """`before` and `after` are one choice before and after its refit."""
    refits = {old.key: new.member for old, new in zip(before.parts, after.parts, strict=True)}
    first, pretrained = team.first_encoder, context.pretrained

    def network(voter: Voter, role: Any) -> FrozenNetwork:
        member, job = voter.network, voter.network.job
        starts: dict[str | None, Any] = {first.key: "encoder"} if first else {}
        starts |= {pretrained.trained.key: "network.start"} if pretrained else {}
        refit = refits.get(voter.key)
        return FrozenNetwork(
            role=role,
            start=starts.get(job.start, "pretraining") if job.start else "nothing",
            architecture=job.architecture,
            groups=job.groups if role == "node" else None,
            shared_blocks=job.shared_blocks,
            self_training=bool(job.target),
            pretraining=member.pretraining.recipe if member.pretraining else None,
            training=_as_it_ran(member),
            refit=_as_it_ran(refit) if refit else None,
        )

    baselines = before.ensemble.voters[len(team.voters) :]
    roles = {"voter": team.voters, "baseline": baselines, "node": before.candidate.nodes}
    return FrozenFold(
        seed=context.spec.seed,
        classes=list(context.taxonomy.classes),
        tree=[child.to_nested() for child in before.candidate.tree.children],
        method=before.candidate.fusion.method,
        ridge_place=next((n for n, voter in enumerate(team.voters) if voter.ridge), None),
        networks=[network(v, role) for role, own in roles.items() for v in own if v.member],
    ).model_dump(mode="json", exclude_none=True)


def frozen_folds(spec: Spec, classes: Sequence[str]) -> list[FrozenFold]:
    try:
        folds = [FrozenFold.model_validate(fields) for fields in spec.frozen or ()]
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(
            f"frozen: {place}: {error.errors()[0]['msg']}. Write the spec again with "
            "`treesearch repeat SEARCH --out SPEC.yaml`."
        ) from None
    if any(fold.classes != list(classes) for fold in folds):
        raise UserError("frozen: this tree was found for other classes than the dataset has.")
    return folds


class Replay:
    def __init__(self, context: FoldContext, frozen: FrozenFold) -> None:
        self._context, self._frozen = context, frozen
        self.tree, self.method = from_nested(_as_numbers(frozen.tree)), frozen.method
        self._refits: dict[str, Recipe | None] = {}

    def team(self) -> Team:
        voters = self._train("voter", None)
        if self._frozen.ridge_place is not None:
            ridge = Voter.of_ridge(self._context, self._context.subsets.train)
            voters[self._frozen.ridge_place : self._frozen.ridge_place] = ridge
        return Team.of(self._context, voters, self._train("baseline", None))

    def nodes(self, team: Team) -> list[Voter]:
        return self._train("node", team.first_encoder)

    def refit(self, choice: Choice, train: str) -> Choice:
        context, after = self._context, dict[str, Member]()

        def again(old: Member) -> None:
            recipe = self._refits[old.trained.key] or old.job.recipe
            on_trunk = old.job.freeze_statistics
            start = after[str(old.job.start)] if on_trunk else old
            job = replace(old.job, recipe=recipe, start=start.trained.key)
            new = after[old.trained.key] = trained_on(
                context, job, train, context.subsets.test, math.inf, among=free
            )
            self._refits[new.trained.key] = recipe

        members = [part.member for part in choice.parts if part.member]
        free = sum(not member.job.freeze_statistics for member in members)
        for on_trunk in (False, True):
            context.in_parallel(again, [m for m in members if m.job.freeze_statistics == on_trunk])
        return with_refitted(context, choice, after, train)

    def _train(self, role: str, encoder: Voter | None) -> list[Voter]:
        wanted = [network for network in self._frozen.networks if network.role == role]
        return self._context.in_parallel(lambda one: self._network(one, encoder), wanted)

    def _network(self, frozen: FrozenNetwork, encoder: Voter | None) -> Voter:
        context, subsets = self._context, self._context.subsets
        job = Job(
            architecture=frozen.architecture,
            recipe=self._reseeded(frozen.training),
            groups=frozen.groups or one_each(context.taxonomy.top.classes),
            train=subsets.train,
            score=subsets.val,
            target="guesses" if frozen.self_training else None,
            start=context.pretrained.trained.key if context.pretrained else None,
            shared_blocks=frozen.shared_blocks,
            freeze_statistics=frozen.start == "encoder",
        )
        pretraining = None
        if frozen.pretraining:
            alone = replace(job, recipe=self._reseeded(frozen.pretraining), groups=(), target=None)
            pretraining = trained_on(context, alone, subsets.pretraining, subsets.val, math.inf)
            job = replace(job, start=pretraining.trained.key)
        elif frozen.start == "nothing":
            job = replace(job, start=None)
        elif encoder:
            own = frozen.start == "encoder"
            job = replace(job, start=encoder.key if own else encoder.network.job.start)
        member = trained_on(context, job, subsets.train, subsets.val, math.inf)
        member = replace(member, pretraining=pretraining.job if pretraining else None)
        self._refits[member.trained.key] = frozen.refit and self._reseeded(frozen.refit)
        return Voter.of_network(member, context.clips.skeleton)

    def _reseeded(self, recipe: Recipe) -> Recipe:
        # Networks of one search have consecutive seeds, which no other seed's may meet.
        moved = 1009 * (self._context.spec.seed - self._frozen.seed)
        return replace(recipe, seed=recipe.seed + moved)


def _as_it_ran(member: Member) -> Recipe:
    cuts = member.trained.cuts
    return member.job.with_cuts(cuts).recipe if cuts else member.job.recipe


def _as_numbers(nested: Any) -> Any:
    return list(map(_as_numbers, nested)) if isinstance(nested, list) else int(nested)
