from dataclasses import replace

import pytest
import torch
from bodies import SMALL, skeleton
from scipy.spatial.transform import Rotation

from trainables.augmentation import Augmentation, fixed_views, mirror, random_view, swap_people
from trainables.network import SourceBody


def still_clips(people=1, dimensions=3):
    pose = torch.randn(1, 1, people, 5, dimensions, generator=torch.Generator().manual_seed(0))
    return pose.expand(16, 12, -1, -1, -1)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_rotation_keeps_distances_and_differs_by_clip(dimensions):
    clips, settings = still_clips(1, dimensions), Augmentation(stretch=0)
    view, _ = random_view(clips, skeleton(1, dimensions), SMALL, settings, torch.Generator())
    assert view.shape == (16, 8, 1, 5, dimensions)
    torch.testing.assert_close(view.norm(dim=-1), clips[:, :8].norm(dim=-1))
    assert len(view[:, 0, 0, 0, 0].unique()) == 16


def test_time_never_runs_backwards():
    clips = torch.arange(12.0).view(1, 12, 1, 1, 1).expand(16, -1, 1, 5, 3)
    settings = Augmentation(rotation=0, turn=0, stretch=0, shortest_crop=0.5)
    view, _ = random_view(clips, skeleton(), SMALL, settings, torch.Generator())
    times = view[:, :, 0, 0, 0]
    assert (times.diff(dim=1) > 0).all() and times.min() >= 0 and times.max() <= 11
    assert (times[:, -1] - times[:, 0]).min() >= 5.5


def test_mirroring_twice_changes_nothing():
    clips = still_clips()
    once = mirror(clips, skeleton())
    assert torch.equal(once[..., 3, 0], -clips[..., 4, 0])
    assert torch.equal(mirror(once, skeleton()), clips)


def test_a_lone_person_is_never_swapped_into_second_place():
    clips = still_clips(2).clone()
    clips[0, :, 1] = 0
    swapped = swap_people(clips, torch.ones(16, dtype=torch.bool))
    assert torch.equal(swapped[0], clips[0]) and torch.equal(swapped[1], clips[1].flip(1))


def test_the_mirror_graph_pairs_only_a_lone_person_with_their_reflection():
    clips = still_clips(2).clone()
    clips[0, :, 1] = 0
    view, *_ = fixed_views(clips, skeleton(2), replace(SMALL, graph="mirror"))
    torch.testing.assert_close(view[:1, :, 1:], mirror(view[:1, :, :1], skeleton()))
    torch.testing.assert_close(view[1], clips[1, :8])


@pytest.mark.parametrize("people", [1, 2])
def test_facing_forward_removes_where_the_camera_stood(people):
    clips, shape = still_clips(people), replace(SMALL, face_forward=True)
    turned = clips @ torch.tensor(Rotation.from_euler("y", 2.0).as_matrix(), dtype=torch.float)
    views = (fixed_views(c, skeleton(people), shape)[0] for c in (clips, turned))
    torch.testing.assert_close(*views, atol=1e-4, rtol=0)


def test_a_source_joint_is_the_mean_of_its_stand_ins_and_what_is_lacking_is_zero():
    clips = still_clips(1, 2)
    body = SourceBody(skeleton=skeleton(2, 3), joints=((4,), (0, 1), (2,), (3,), (3,)))
    view, _ = fixed_views(clips, skeleton(1, 2), replace(SMALL, source_body=body))
    assert view.shape == (16, 8, 2, 5, 3)
    torch.testing.assert_close(view[:, :, 0, 0, :2], clips[:, :8, 0, 4])
    torch.testing.assert_close(view[:, :, 0, 1, :2], clips[:, :8, 0, :2].mean(dim=2))
    assert not view[:, :, 1].any() and not view[..., 2].any()


def test_mirroring_reflects_about_half_of_the_clips():
    clips = torch.randn(1, 1, 1, 5, 3).expand(64, 16, -1, -1, -1)
    still = Augmentation(rotation=0, turn=0, stretch=0, mirror=True)
    view, _ = random_view(clips, skeleton(), SMALL, still, torch.Generator().manual_seed(0))
    same, reflected = (
        torch.isclose(view, own[:, :8], atol=1e-5).flatten(1).all(dim=1)
        for own in (clips, mirror(clips, skeleton()))
    )
    assert (same ^ reflected).all() and 20 < reflected.sum() < 44
