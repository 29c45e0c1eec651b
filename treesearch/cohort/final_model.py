"""Saves the model that was chosen and fitted on all the folds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from search_spaces.spec import CohortSection
from treesearch.cohort.designs import ChosenDesign
from treesearch.cohort.outer_fold import OuterFold
from treesearch.model.cohort_model import CohortModel, CohortNode
from treesearch.registry.reproduction import save_sample
from treesearch.search.training_summary import save_range

_SAMPLE_CLIPS = 6


def save_model(last: OuterFold, chosen: ChosenDesign, spec: CohortSection, results: Path) -> None:
    """With the range of its training clips, and the sample that `promote` checks it against."""
    cohort, dataset, design = last.cohort, last.cohort.dataset, chosen.design
    trained_on = last.train[cohort.participant_of]

    def with_chosen_voters(node: CohortNode) -> CohortNode:
        if len(node.networks) < 2:
            return node
        return replace(node, networks=[node.networks[voter] for voter in design.voters])

    model = CohortModel(
        layout=dataset.layout,
        people=dataset.people,
        classes=cohort.endpoint.classes,
        participant_first=dataset.people == 2 and not cohort.unnamed_pairs,
        window_seconds=spec.window_seconds,
        fps=float(np.median(cohort.fps[trained_on])),
        scenes=list(design.scenes),
        nodes=[with_chosen_voters(last.nodes[name].saved) for name in design.inputs],
        stacker=chosen.fused.stacker,
        threshold=chosen.fused.threshold,
        scale=chosen.fused.scale,
    )
    model.save(results / "model")
    rows = cohort.rows[trained_on]
    save_range(dataset, rows, results / "model", windowed=True)
    shortest = rows[np.argsort(dataset.frames[rows], kind="stable")[:_SAMPLE_CLIPS]]
    found = model.predict([dataset.keypoints(dataset.clips[row]) for row in shortest])
    labels, chances = zip(*((p.label, p.probability) for p in found), strict=True)
    answers = np.array(labels), np.array(chances)
    save_sample(results / "sample.npz", dataset, shortest, *answers, model.main_person)
