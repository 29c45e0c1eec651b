"""All that one outer fold may use to choose and fit its model and its baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.linear_model import Ridge

from treesearch.cohort.confounds import Confound
from treesearch.cohort.cross_fitting import CrossFittedNode, seen_from
from treesearch.cohort.designs import Design
from treesearch.cohort.endpoints import Endpoint, Fused
from treesearch.cohort.participants import Cohort
from treesearch.cohort.windowing import Windows
from treesearch.model.cohort_model import pool


@dataclass(frozen=True, kw_only=True)
class OuterFold:
    """Only the outcomes of the participants in `train` are read."""

    number: int
    """`EXTERNAL` for the model on all the folds."""
    cohort: Cohort
    windows: Windows
    endpoint: Endpoint
    nodes: Mapping[str, CrossFittedNode]
    confounds: Sequence[Confound]

    @cached_property
    def train(self) -> np.ndarray:
        return self.cohort.partition.training((self.number,))

    @property
    def test(self) -> np.ndarray:
        return self.cohort.partition.fold_of == self.number

    @property
    def whole(self) -> Design:
        """Every node, scene and voter, with the first fusion."""
        return Design(
            inputs=tuple(self.nodes),
            fusion=self.endpoint.fusions[0],
            scenes=tuple(self.cohort.scene_names),
            voters=tuple(range(max(len(node.voters) for node in self.nodes.values()))),
        )

    def window_scores(self, name: str) -> list[np.ndarray]:
        """Of each of the node's voters."""
        folds = self.cohort.partition.fold_of[self.cohort.participant_of[self.windows.clip_of]]
        return [seen_from(voter, self.number, folds) for voter in self.nodes[name].voters]

    def pooled(self, name: str, design: Design) -> np.ndarray:
        """(participants, scores): the node's mean over the design's scenes and voters."""
        sums = self._clip_sums[name]
        sums = sums[list(design.voters)] if len(sums) > 1 else sums
        totals = np.c_[sums.mean(axis=0), self.windows.counts]
        counted = np.isin(self.cohort.scenes, design.scenes)
        return pool(totals, self.cohort.participant_of, counted)

    def fuse_nodes(self, design: Design) -> Fused:
        direct = [self.nodes[name].kind == "outcome" for name in design.inputs]
        return self._fuse(design, [self.pooled(name, design) for name in design.inputs], direct)

    def fuse_confounds(self, design: Design, model: Fused | None = None) -> Fused:
        """With the model's score as one more input, if it is given."""
        inputs = [self._confounds[name] for name in design.inputs]
        scores = [model.judged.scores] if model else []
        return self._fuse(design, inputs + scores, [False] * len(inputs) + [True] * len(scores))

    def fuse_adjusted(self, design: Design) -> Fused:
        """As `fuse_nodes`, on what is left of the scores once the confounds are regressed out."""
        known, residuals = np.hstack(list(self._confounds.values())), []
        for name in design.inputs:
            scores = self.pooled(name, design)
            explained = Ridge().fit(known[self.train], scores[self.train]).predict(known)
            residuals.append(scores - explained.reshape(scores.shape))
        return self._fuse(design, residuals, [False] * len(residuals))

    def _fuse(self, design: Design, inputs: list[np.ndarray], direct: list[bool]) -> Fused:
        folds = self.cohort.partition.fold_of
        return self.endpoint.fuse(design.fusion, inputs, direct, self.train, folds)

    @cached_property
    def _clip_sums(self) -> dict[str, np.ndarray]:
        """(voters, clips, scores) of each node."""
        return {
            name: np.stack([self.windows.clip_sums(own) for own in self.window_scores(name)])
            for name in self.nodes
        }

    @cached_property
    def _confounds(self) -> dict[str, np.ndarray]:
        return {confound.name: confound.standardized(self.train) for confound in self.confounds}
