"""Data-parallel training over gloo, with a thread for each worker."""

import math
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from bodies import toy_clips, toy_job
from torch import distributed as dist

from trainables.objectives.ms2l import Ms2l
from trainables.peers import ALONE, ProcessGroup
from trainables.training import Training, to_device

CLIPS = toy_clips()


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))


def training_of(job, peers=ALONE):
    return Training(job, CLIPS, to_device(CLIPS, torch.device("cpu")), peers=peers)


def together(job, size, work):
    """`work` is given each worker's training and rank."""
    store = dist.HashStore()
    with ThreadPoolExecutor(size) as threads:
        groups = list(threads.map(lambda rank: ProcessGroup(store, rank, size), range(size)))
        trainings = [training_of(job, group) for group in groups]
        list(threads.map(work, trainings, range(size)))
    return trainings


def finished(training, _=0):
    training.advance(1)
    return training


def assert_alike(one, other):
    one, other = one.result(), other.result()
    assert one.key == other.key
    for name, weights in one.weights.items():
        np.testing.assert_allclose(weights, other.weights[name], atol=2e-3, err_msg=name)
    np.testing.assert_allclose(one.scores.logits, other.scores.logits, atol=2e-3)


@pytest.mark.parametrize("ms2l", [None, Ms2l(fade_share=0.5)])
def test_two_workers_train_exactly_what_one_does(ms2l):
    job = toy_job(40, recipe={"shards": 2, "ms2l": ms2l})
    first, alone = together(job, 2, finished)[0].result(), finished(training_of(job)).result()
    np.testing.assert_equal(first.weights, alone.weights)
    assert first.curve[-1].train_loss == alone.curve[-1].train_loss
    assert np.mean(first.scores.logits.argmax(axis=1) == CLIPS.labels[64:]) > 0.5


def test_a_checkpoint_of_three_workers_goes_on_with_two():
    def resume(training, _):
        training.restore(first.checkpoint())
        training.advance(1)

    job = toy_job(4, recipe={"shards": 3})
    first, *_ = together(job, 3, lambda training, _: training.advance(0.5))
    assert_alike(together(job, 2, resume)[0], finished(training_of(job)))


def test_the_deadline_of_one_worker_shortens_all_alike():
    def hurry(training, rank):
        training.advance(1, deadline=time.monotonic() if rank else math.inf)

    job = toy_job(48, recipe={"shards": 2})
    first, second = together(job, 2, hurry)
    assert first.curve[-1].steps == second.curve[-1].steps < 48
    assert_alike(first, finished(training_of(job.with_cuts(first.result().cuts))))
