"""The queue's answers to faults that only real GPUs and file servers have."""

import math

import pytest
from bodies import toy_job

from trainables.orders import Message
from treesearch.cluster.training_queue import TrainingQueue, TrainingRequest
from treesearch.errors import UserError

FINISHED = Message(finished=True, device="good")


def queue_of(slots):
    queue = TrainingQueue(lambda: slots, lambda: False)
    queue.submit(request := TrainingRequest(job=toy_job(), deadline=math.inf))
    return queue, request


def fail_on(device, queue, trial):
    """As a worker does. Its actor exits after a first fault, and stays after a second."""
    again = device in queue.next_order(trial).suspects
    fault = Message(
        failure="CUDA error: lost.", cause="machine", device=device, failed_again=again
    )
    assert queue.goes_on(trial, fault)
    if not again:
        queue.ended(trial)


def test_a_passing_fault_costs_one_retry_and_is_then_forgotten():
    queue, request = queue_of(1)
    fail_on("good", queue, "first")
    assert queue.next_order("second").job == request.job
    queue.goes_on("second", FINISHED)
    assert request.outcome.result(0) == FINISHED
    queue.ended("second")
    queue.submit(TrainingRequest(job=toy_job(), deadline=math.inf))
    assert not queue.next_order("third").suspects


def test_a_device_that_keeps_failing_is_blocked_and_the_training_goes_elsewhere():
    queue, request = queue_of(2)
    fail_on("bad", queue, "first")
    fail_on("bad", queue, "second")
    assert queue.blocked_slots == 1 and queue.goes_on("second", Message())
    queue.submit(TrainingRequest(job=toy_job(41), deadline=math.inf))
    assert queue.next_order("third").job == request.job and queue.next_order("fourth") is None
    queue.goes_on("third", FINISHED)
    assert request.outcome.result(0) == FINISHED


def test_a_job_that_breaks_every_device_fails_alone():
    queue, request = queue_of(8)
    for device in "abc":
        fail_on(device, queue, device)
    assert request.outcome.result(0).cause == "machine" and not queue.closed


def test_a_search_with_no_sound_device_left_stops_and_names_the_last():
    queue, request = queue_of(1)
    fail_on("bad", queue, "first")
    fail_on("bad", queue, "second")
    with pytest.raises(UserError, match="keeps failing, the last being bad: CUDA error"):
        request.outcome.result(0)
