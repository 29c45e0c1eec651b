"""Where in the body a node finds the outcome. Only nodes that beat chance are asked."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.graph import mirror_order, parents
from treesearch.cohort.columns import participant_means
from treesearch.cohort.edges import edge_contributions
from treesearch.cohort.outer_fold import OuterFold
from treesearch.data.layout import Layout
from treesearch.evaluation.statistics import correlation
from treesearch.model.preprocessing import skeleton_of
from treesearch.model.windows import kinematic_features
from treesearch.workspace.cohort_result import BoneFigure, EdgeFigure, FeatureShare, StickFigure

_LISTED_FEATURES = 6
_SHARING_ROUNDS, _LEAST_CLAIM = 3, 0.01


def weights_figure(last: OuterFold, name: str) -> BoneFigure:
    """Split the covariance between the node's score and the outcome exactly among its features.

    Each model's weights meet only the participants that it left out, so a feature that merely
    fits noise gets a share near zero.
    """
    cohort, windows, node = last.cohort, last.windows, last.nodes[name]
    layout, skeleton = cohort.dataset.layout, skeleton_of(cohort.dataset.layout, 1)
    assert windows.kinematics is not None
    partition, targets = cohort.partition, cohort.endpoint.targets.astype(float)
    features = participant_means(cohort.participant_of, windows.clip_means(windows.kinematics))
    inside, parts = ~partition.external, np.zeros(features.shape[1])
    for pair in partition.pairs:
        held = partition.scored(pair)
        covariances = features[held].T @ (targets[held] - targets[held].mean(axis=0))
        parts += (node.linear[pair][:-1] * covariances).sum(axis=1)
    shares = parts / max(parts.sum(), 1e-12)
    described = kinematic_features(skeleton)
    by_bone = _bone_shares(shares, [bones for _, bones in described], len(layout.bones))

    classes = cohort.endpoint.classes[-targets.shape[1] :]
    names = ["–".join(layout.joints[joint] for joint in bone) for bone in layout.bones]
    # A feature and its mirror image are one and the same number.
    twins = np.unique(shares.round(9), return_index=True, return_counts=True)
    listed = []
    for share, column, count in sorted(zip(*twins, strict=True), key=lambda t: -t[0] * t[2]):
        what, bones = described[column]
        each = [correlation(features[inside, column], own) for own in targets[inside].T]
        strongest = int(np.abs(each).argmax())
        listed.append(
            FeatureShare(
                feature=f"{what} of {' and '.join(names[bone] for bone in bones)}",
                share=round(share * count, 4),
                correlation=round(each[strongest], 3),
                towards=classes[strongest],
            )
        )
        if len(listed) == _LISTED_FEATURES:
            break
    return BoneFigure(
        **_shape(layout),
        node=name,
        method="weights",
        shares=by_bone.round(4).tolist(),
        features=listed,
    )


def exchange_figure(last: OuterFold, name: str) -> BoneFigure:
    """Permutation importance: give each window one bone, and its mirror image, from another
    window, and see how much of the covariance with the outcome a model that left it out loses."""
    cohort, rows, layout = last.cohort, last.windows.sample_rows, last.cohort.dataset.layout
    windows = torch.from_numpy(last.windows.participant[rows]).float()
    people = cohort.participant_of[last.windows.clip_of[rows]]
    folds, targets = cohort.partition.fold_of[people], cohort.endpoint.targets[people] * 1.0

    def covariance(clips: Tensor) -> float:
        total = 0.0
        for fold in np.unique(folds):
            left = next(pair for pair in cohort.partition.pairs if fold in pair)
            scores, own = (
                last.nodes[name].ridges[left].logits(clips[folds == fold]),
                targets[folds == fold],
            )
            total += (scores * (own - own.mean(axis=0))).sum()
        return total

    skeleton = skeleton_of(layout, 1)
    parent, mirror = parents(skeleton), mirror_order(skeleton)
    bones = windows - windows[:, :, :, parent]
    changes = bones[np.random.default_rng(0).permutation(len(bones)).tolist()] - bones
    # [joint, bone]: whether the bone, named by its outer joint, lies between it and the centre.
    step = np.eye(len(parent))[parent] * (parent != np.arange(len(parent)))[:, None]
    chains = torch.tensor(np.linalg.inv(np.eye(len(parent)) - step), dtype=torch.float32)
    whole = covariance(windows)

    @cache
    def lost(joints: frozenset[int]) -> float:
        moved = chains[:, list(joints)] @ changes[:, :, :, list(joints)]
        return (whole - covariance(windows + moved)) / max(whole, 1e-12)

    outer = (one if parent[one] == other else other for one, other in layout.bones)
    shares = [round(float(lost(frozenset((joint, int(mirror[joint]))))), 4) for joint in outer]
    return BoneFigure(**_shape(layout), node=name, method="exchange", shares=shares)


def edge_figure(last: OuterFold, name: str, body: Layout) -> EdgeFigure | None:
    """`body` is the layout that the node's networks see. None where there are more than two
    classes, or the backbone has no graph."""
    cohort, windows, dataset = last.cohort, last.windows, last.cohort.dataset
    if cohort.endpoint.width > 1:
        return None
    skeleton = skeleton_of(dataset.layout, dataset.people)
    networks = [part.network(skeleton) for part in last.nodes[name].saved.networks]
    alike = [n for n in networks if n.architecture.graph == networks[0].architecture.graph]
    people = cohort.participant_of[windows.clip_of[windows.sample_rows]]
    contribution = edge_contributions(alike, windows.sample, cohort.endpoint.labels[people])
    if not contribution.any():
        return None
    second = "other person" if dataset.people == 2 else "mirror image"
    return EdgeFigure(
        **_shape(body),
        second_person=second if len(contribution) > len(body.joints) else "",
        contribution=contribution.astype(float).round(3).tolist(),
    )


def _bone_shares(shares: np.ndarray, bones: list[tuple[int, ...]], count: int) -> np.ndarray:
    """Divide each feature's share between its bones, in proportion to what each carries overall.

    Equal halves would credit a still trunk with every angle that an arm makes against it.
    """
    ends = np.array([(own[0], own[-1]) for own in bones])
    by_bone: np.ndarray = np.ones(count)
    for _ in range(_SHARING_ROUNDS):
        claims = np.maximum(by_bone, _LEAST_CLAIM)[ends]
        parts = shares[:, None] * claims / claims.sum(axis=1, keepdims=True)
        by_bone = np.bincount(ends.ravel(), parts.ravel(), count)
    return by_bone


def _shape(layout: Layout) -> dict[str, Any]:
    return {key: getattr(layout, key) for key in StickFigure.model_fields}
