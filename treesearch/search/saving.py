"""Saves a search's final tree, with the sample that `promote` checks it against."""

from pathlib import Path

import numpy as np

from treesearch.data.layout import Layout
from treesearch.evaluation.metrics import some_of
from treesearch.model.network_part import NetworkPart
from treesearch.model.preprocessing import STORED_FRAMES
from treesearch.model.tree_model import TreeModel
from treesearch.registry.reproduction import save_sample
from treesearch.search.context import Member
from treesearch.search.preparation import Selection
from treesearch.search.stages.selection import Candidate
from treesearch.search.taxonomy import Taxonomy

_PREFIX = "network."


def export(
    candidate: Candidate,
    scored: np.ndarray,
    selection: Selection,
    taxonomy: Taxonomy,
    results: Path,
    body: Layout | None = None,
) -> None:
    """`scored` are the clips of the selection that the candidate's networks scored."""
    TreeModel(
        layout=selection.dataset.layout,
        people=selection.dataset.people,
        stored_frames=STORED_FRAMES,
        classes=taxonomy.classes,
        tree=candidate.tree,
        side_names={split: taxonomy.side_names(split) for split in candidate.tree.splits()},
        fusion=candidate.fusion,
        encoders=[part_of(member) for member in candidate.encoders],
        nodes=[part_of(member) for member in candidate.nodes],
        heads=candidate.heads,
        body=body,
        stacker=candidate.stacker,
    ).save(results / "model")
    some = some_of(scored)
    routing = candidate.routing(some)
    predicted = routing.scores(hard=candidate.fusion.method == "hard").argmax(axis=1)
    confidence = np.exp(routing.log_probabilities()[np.arange(len(predicted)), predicted])
    names = np.array(taxonomy.classes)[predicted]
    save_sample(
        results / "sample.npz", selection.dataset, selection.rows[scored[some]], names, confidence
    )


def part_of(member: Member) -> NetworkPart:
    weights = member.trained.weights.items()
    return NetworkPart(
        architecture=member.job.architecture,
        groups=member.job.groups,
        shared_blocks=member.job.shared_blocks,
        weights={name.removeprefix(_PREFIX): w for name, w in weights if name.startswith(_PREFIX)},
    )
