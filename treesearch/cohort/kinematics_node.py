"""The node that regresses the outcome on kinematics."""

import numpy as np

from treesearch.cohort.cross_fitting import CrossFittedNode
from treesearch.cohort.endpoints import Endpoint
from treesearch.cohort.participants import Cohort
from treesearch.cohort.windowing import Windows
from treesearch.model.cohort_model import CohortNode, linear_scores

KINEMATICS = "outcome from kinematics"

# The inverse penalty, shared out over the features.
_STRENGTH = 10.0


def kinematics_node(cohort: Cohort, windows: Windows, endpoint: Endpoint) -> CrossFittedNode:
    assert windows.kinematics is not None
    features, people = windows.clip_means(windows.kinematics), cohort.participant_of
    linear = {}
    for left in (*cohort.partition.pairs, ()):
        used = cohort.partition.training(left)[people]
        strength = _STRENGTH / features.shape[1]
        linear[left] = endpoint.fit_linear(features[used], people[used], strength)
    scores = {
        left: linear_scores(windows.kinematics, weights.astype(np.float32))
        for left, weights in linear.items()
    }
    saved = CohortNode(name=KINEMATICS, linear=linear[()])
    return CrossFittedNode(kind="outcome", voters=[scores], saved=saved, linear=linear)
