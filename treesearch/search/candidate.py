"""A tree with its voters, and the baselines that it must be compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from search_spaces.tree import Tree
from treesearch.model.fusion import Ask, Fusion, Panel, Routing, log_softmax, mixed, route
from treesearch.model.paths import Thresholds
from treesearch.model.stackers import Stacker
from treesearch.search.voters import Voter

_ALL = slice(None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """Its voters and node networks have all scored the same clips."""

    tree: Tree
    fusion: Fusion
    voters: Sequence[Voter]
    nodes: Sequence[Voter]
    stacker: Stacker | None = None
    cross_fitted: np.ndarray | None = None
    """Stands in for the stacker's output while the clips are those that it was fitted on."""

    @property
    def parts(self) -> list[Voter]:
        return [*self.voters, *self.nodes]

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.parts)

    def costs(self, flat: Voter) -> np.ndarray:
        """Of asking each part, in flat models."""
        return np.array([part.operations for part in self.parts]) / flat.operations

    def panel(self, clips: np.ndarray | slice = _ALL) -> Panel:
        def recall(voter: Voter) -> Ask:
            return voter.logits[clips].__getitem__

        return Panel(
            clips=len(self.voters[0].logits[clips]),
            voters=list(map(recall, self.voters)),
            networks={node.network.job.groups: recall(node) for node in self.nodes},
        )

    def routing(self, clips: np.ndarray | slice = _ALL) -> Routing:
        if self.cross_fitted is None:
            return route(self.tree, self.panel(clips), self.fusion, self.stacker)
        routing = route(self.tree, self.panel(clips), self.fusion)
        return replace(routing, stacked=self.cross_fitted[clips])

    def predicted(self, routing: Routing) -> np.ndarray:
        return routing.scores(hard=self.fusion.method == "hard").argmax(axis=1)


@dataclass(frozen=True, slots=True)
class Baseline:
    """Flat voters that every clip asks, weighted and calibrated as the tree's are."""

    voters: Sequence[Voter]
    weights: Sequence[float]

    def log_probabilities(self) -> np.ndarray:
        return log_softmax(mixed([voter.logits for voter in self.voters], self.weights))


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    candidate: Candidate
    flat: Baseline
    ensemble: Baseline
    thresholds: Thresholds
    refusal_thresholds: Thresholds
    """Of the same probabilities without the tree, where an unsure clip gets no answer."""

    @property
    def costs(self) -> np.ndarray:
        return self.candidate.costs(self.flat.voters[0])

    @property
    def parts(self) -> list[Voter]:
        """The tree's and the baselines', each once."""
        everyone = [*self.candidate.parts, *self.ensemble.voters, *self.flat.voters]
        return list({voter.key: voter for voter in everyone}.values())

    def with_parts(self, successors: Mapping[str, Voter]) -> Choice:
        """With each part replaced by the one under its key, where there is one."""

        def again(voters: Sequence[Voter]) -> list[Voter]:
            return [successors.get(voter.key, voter) for voter in voters]

        own = self.candidate
        return replace(
            self,
            candidate=replace(
                own, voters=again(own.voters), nodes=again(own.nodes), cross_fitted=None
            ),
            flat=replace(self.flat, voters=again(self.flat.voters)),
            ensemble=replace(self.ensemble, voters=again(self.ensemble.voters)),
        )
