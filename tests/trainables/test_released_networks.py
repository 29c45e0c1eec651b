"""Jobs of format 1 keep their keys, and train the networks that are stored under those keys.

The expected values come from the released commit 7f3da39. On one machine the weights are equal
bit for bit; the tolerance is for other CPUs.
"""

import json
from dataclasses import asdict, replace

import pytest
import torch
from bodies import SMALL, skeleton, toy_clips, toy_job
from pydantic import TypeAdapter

from trainables.job import Job
from trainables.network import Architecture, SourceBody
from trainables.objectives.ms2l import Ms2l
from trainables.schedules import IamWarmup
from trainables.training import Training, to_device

ENCODER = "3c7f7efafd424406eb3ea93cb09885b2"
BODY = SourceBody(skeleton=skeleton(2), joints=tuple((joint,) for joint in range(5)))
MIRROR = replace(SMALL, graph="mirror", pooling="halves", face_forward=True, depthwise=True)
MASK = replace(SMALL, graph="mask", focus="difference", pooling="joints")
RELEASED = {
    ENCODER: (toy_job(6), 1, [0.1388, 0.2743]),
    "b4249342603a7443c8b83c99c8e5bf82": (toy_job(6, MIRROR), 1, [0.0622, -0.0187]),
    "1f2a1b94c073a5af48052283b9493e6c": (
        toy_job(6, MASK, {"warmup": IamWarmup(ramp_share=0.5)}, groups=((0,), (1,))),
        2,
        [0.1150, 0.1869],
    ),
    "4eab6736c4b30ea1955ff92f9aeb575c": (
        toy_job(4, groups=((1,), (3,)), start=ENCODER, shared_blocks=1, freeze_statistics=True),
        1,
        [0.2873, 0.1078],
    ),
    "a4ef47dd79b6d10886e043fde4e550fc": (
        toy_job(4, replace(SMALL, source_body=BODY), start=ENCODER),
        2,
        [0.1471, 0.3899],
    ),
}


def test_seeded_jobs_train_the_released_networks():
    stored = {}
    for key, (job, people, logits) in RELEASED.items():
        clips = toy_clips(people)
        keypoints = to_device(clips, torch.device("cpu"))
        training = Training(job, clips, keypoints, stored.get(job.start))
        training.advance(1.0)
        trained = stored[key] = training.result()
        assert trained.key == key
        assert trained.scores.logits[0, :2] == pytest.approx(logits, abs=3e-3)


def test_a_job_that_now_trains_another_network_has_another_key():
    assert toy_job(recipe={"ms2l": Ms2l()}).key != "f15dd68fe02355158f37df344ee003aa"
    others = [replace(SMALL, backbone="ctrgcn"), replace(SMALL, revision="edited")]
    jobs = [*(toy_job(6, shape) for shape in others), toy_job(6, recipe={"balanced": True})]
    assert len({ENCODER, *(job.key for job in jobs)}) == 4


@pytest.mark.parametrize("name", ["borrowed", "source_body"])
@pytest.mark.parametrize("body", [None, BODY])
def test_models_and_journals_may_have_either_name_for_the_source_body(name, body):
    job = toy_job(4, replace(SMALL, source_body=body))
    fields = json.loads(json.dumps(asdict(job)).replace("source_body", name))
    assert Architecture.from_dict(fields["architecture"]) == job.architecture
    assert TypeAdapter(Job).validate_python(fields) == job
