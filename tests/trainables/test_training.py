import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from bodies import SMALL, skeleton, toy_clips, toy_job

from trainables.network import SourceBody
from trainables.objectives.ms2l import Ms2l
from trainables.optimizer import orthogonalized
from trainables.schedules import IamWarmup
from trainables.scoring import score
from trainables.trained import Trained
from trainables.training import DivergedError, Training, to_device

CLIPS = toy_clips()


def begin(job, clips=CLIPS, start=None):
    return Training(job, clips, to_device(clips, torch.device("cpu")), start)


def train(job, clips=CLIPS, start=None):
    training = begin(job, clips, start)
    training.advance(1.0)
    training.validate()
    return training.result()


@pytest.fixture(scope="module")
def encoder():
    return train(toy_job())


@pytest.mark.parametrize(
    ("clips", "job"),
    [
        (CLIPS, toy_job()),
        (toy_clips(2, 2), toy_job(60)),
        (CLIPS, toy_job(60, replace(SMALL, graph="mirror"))),
        (CLIPS, toy_job(120, replace(SMALL, graph="off"))),
        (CLIPS, toy_job(60, recipe={"ms2l": Ms2l()})),
        (toy_clips(count=12), toy_job()),
    ],
    ids=[
        "plain",
        "two people in 2D",
        "mirror",
        "no IAM",
        "joint MS²L",
        "fewer clips than a batch",
    ],
)
def test_it_learns(clips, job):
    assert train(job, clips).curve[-1].val_accuracy > 0.9


def test_pretraining_learns_without_labels():
    unlabelled = replace(CLIPS, labels=np.full_like(CLIPS.labels, -1))
    training = begin(toy_job(groups=(), recipe={"ms2l": Ms2l()}), unlabelled)
    for rung in (0.1, 0.9, 1.0):
        training.advance(rung)
    assert training.curve[-1].train_loss < training.curve[0].train_loss - 0.3


def test_edges_stay_at_zero_while_frozen():
    training = begin(toy_job(20, recipe={"warmup": IamWarmup(frozen_share=0.5)}))
    training.advance(0.5)
    assert not training.network.graph_layers()[0].edges.any()
    training.advance(0.6)
    assert training.network.graph_layers()[0].edges.any()


def test_a_late_training_finishes_its_schedule_in_fewer_steps_under_another_key():
    training = begin(toy_job(200))
    training.advance(1.0, deadline=time.monotonic())
    result = training.result()
    assert result.curve[-1].progress == 1 and result.curve[-1].steps < 60
    assert result.key != training.job.key


def test_a_shortened_training_is_replayed_exactly_from_its_cuts():
    job = toy_job(90)
    first, resumed = begin(job), begin(job)
    first.advance(0.3, deadline=time.monotonic())
    resumed.restore(first.checkpoint())
    resumed.advance(1.0)
    shortened = Trained.from_bytes(resumed.result().to_bytes())
    assert len(shortened.cuts) >= 2 and shortened.curve[-1].steps < 90
    replay = begin(job.with_cuts(shortened.cuts))
    replay.advance(1.0, deadline=time.monotonic())
    assert replay.result().key == replay.job.key == shortened.key
    np.testing.assert_equal(replay.result().weights, shortened.weights)


def test_each_view_of_ms2l_has_an_augmentation_of_its_own():
    training, seen = begin(toy_job(1, recipe={"ms2l": Ms2l()})), []
    training.network.layers()[0].register_forward_pre_hook(lambda _, given: seen.extend(given))
    training.advance(1.0)
    whole, masked, shuffled = seen[0].chunk(3)
    assert not torch.isclose(whole[:, 0], masked[:, 0]).all(dim=-1).any()
    assert not torch.isclose(whole[:, -1], shuffled[:, -1]).all(dim=-1).any()


def test_a_class_a_hundred_times_rarer_than_the_other_is_learned():
    clips = toy_clips(count=1280)
    train_rows = np.concatenate([np.arange(0, 800, 4), [1, 5]])
    clips = replace(clips, subsets=clips.subsets | {"train": train_rows})
    job = toy_job(20, groups=((0,), (1,)), recipe={"balanced": True})
    assert train(job, clips).curve[-1].val_accuracy > 0.9


def test_a_job_without_steps_scores_as_the_network_that_it_starts_from(encoder):
    job = toy_job(0, start=encoder.key)
    scorer = train(job, start=encoder)
    assert scorer.key == job.key and scorer.curve[-1].steps == 0
    np.testing.assert_equal(scorer.scores.logits, encoder.scores.logits)


def test_a_network_reads_other_joints_through_its_source_body(encoder):
    other = replace(
        CLIPS,
        skeleton=replace(skeleton(), joints=10),
        keypoints=CLIPS.keypoints.repeat(2, axis=3),
    )
    body = SourceBody(skeleton=skeleton(), joints=tuple((2 * j, 2 * j + 1) for j in range(5)))
    job = toy_job(0, replace(SMALL, source_body=body), start=encoder.key)
    logits = train(job, other, encoder).scores.logits
    np.testing.assert_allclose(logits, encoder.scores.logits, atol=1e-4)


@pytest.mark.parametrize(("people", "dimensions"), [(1, 2), (2, 3)])
def test_a_source_body_learns_from_other_axes_and_people(encoder, people, dimensions):
    body = SourceBody(skeleton=skeleton(), joints=tuple((joint,) for joint in range(5)))
    job = toy_job(40, replace(SMALL, source_body=body), start=encoder.key)
    assert train(job, toy_clips(people, dimensions), encoder).curve[-1].val_accuracy > 0.9


def test_the_difference_focus_learns_a_label_that_flips_with_the_people():
    pairs = toy_clips(2)
    mover_first = replace(pairs, labels=np.zeros_like(pairs.labels))
    # Only swapped views ever show the label 1.
    shape = replace(SMALL, focus="difference")
    training = begin(toy_job(40, shape, groups=((0,), (1,))), mover_first)
    training.advance(1.0)
    clips = torch.from_numpy(pairs.keypoints[pairs.subsets["val"]])
    for label, ordered in enumerate([clips, clips.flip(2)]):
        assert np.mean(score(training.network, ordered).logits.argmax(axis=1) == label) > 0.9


def test_a_node_changes_only_its_own_blocks(encoder):
    job = toy_job(
        5, groups=((0, 1), (3,)), start=encoder.key, shared_blocks=1, freeze_statistics=True
    )
    node = train(job, start=encoder)
    changed = [n for n, w in node.weights.items() if not np.array_equal(w, encoder.weights[n])]
    assert "network.blocks.1.spatial.weight" in changed
    assert not [
        name for name in changed if "stem" in name or "blocks.0" in name or "running" in name
    ]


def test_labels_outside_the_training_subset_change_nothing():
    labels = CLIPS.labels.copy()
    labels[CLIPS.subsets["val"]] = 0
    job = toy_job(6, validate=False)
    np.testing.assert_equal(train(job, replace(CLIPS, labels=labels)).weights, train(job).weights)


def test_a_loss_that_is_no_number_is_an_error():
    with pytest.raises(DivergedError):
        train(toy_job(3), replace(CLIPS, keypoints=CLIPS.keypoints * np.nan))


def test_a_network_survives_its_file(encoder):
    loaded = Trained.from_bytes(encoder.to_bytes())
    assert (loaded.key, loaded.groups, loaded.curve) == (
        encoder.key,
        encoder.groups,
        encoder.curve,
    )
    np.testing.assert_equal(loaded.weights, encoder.weights)


def test_all_that_determines_a_network_is_in_its_key():
    jobs = [
        toy_job(),
        toy_job(41),
        toy_job(train="other"),
        toy_job(start="key"),
        toy_job(groups=((0, 1), (2, 3))),
        toy_job(recipe={"seed": 1}),
        toy_job(recipe={"warmup": IamWarmup(ramp_share=0.1)}),
        toy_job(architecture=replace(SMALL, kernel=5)),
    ]
    assert len({job.key for job in jobs}) == len(jobs) and toy_job().key == jobs[0].key


@pytest.mark.parametrize("shape", [(2, 8, 24), (2, 24, 8)])
def test_muon_evens_out_the_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    matrix[1] *= 1000
    values = torch.linalg.svdvals(orthogonalized(matrix))
    assert values.min() > 0.6 and values.max() < 1.25


@pytest.mark.parametrize("rank", [1, 4, 16])
def test_muon_is_five_newton_schulz_iterations_on_each_singular_value(rank):
    generator = torch.Generator().manual_seed(0)
    matrix = torch.randn(16, rank, generator=generator) @ torch.randn(
        rank, 48, generator=generator
    )
    left, values, right = torch.linalg.svd(matrix.double(), full_matrices=False)
    values = values / values.norm()
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    expected = (left * values @ right).float()
    torch.testing.assert_close(orthogonalized(matrix[None])[0], expected, atol=1e-4, rtol=0)
