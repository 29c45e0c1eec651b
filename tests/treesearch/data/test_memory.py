from dataclasses import replace

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from treesearch.data.readers import read_for_prediction
from treesearch.data.skeletons import COCO17, KINECT20, NTU25, UTD20
from treesearch.errors import UserError


def as_table(clip):
    names = [f"{joint}_{axis}" for joint in NTU25.joints for axis in "xyz"]
    return pandas.DataFrame(clip.reshape(len(clip), -1), columns=names)


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        lambda clips: np.array(clips, float)[:, :, None],
        lambda clips: dict(enumerate(clips)),
        lambda clips: [as_table(clip) for clip in clips],
        lambda clips: pandas.DataFrame({"keypoints": clips}, index=[7, 7, 2]),
    ],
)
def test_clips_in_memory_are_imported_and_predicted(person, load, form):
    clips = [person(seed) for seed in range(3)]
    options = {"labels": np.array([1.0, 0.0, np.nan]), "subjects": "aab", "layout": "ntu25"}
    data = load("arrays", form(clips), **options)
    assert (data.clips, data.subjects) == (list("012"), list("aab"))
    assert (data.classes, data.labels.tolist()) == (("0", "1"), [1, 0, -1])
    predicted = [clip.keypoints for clip in read_for_prediction("arrays", form(clips), NTU25)]
    for found in predicted, list(data.iter_keypoints()):
        assert_array_equal(found, np.array(clips)[:, :, None])


def test_a_data_frame_may_be_a_manifest(tmp_path, person, load):
    np.save(tmp_path / "a.npy", person(0))
    table = pandas.DataFrame({"path": [tmp_path / "a.npy"], "label": "x", "end_frame": 9})
    assert load("manifest", table, layout="ntu25").frames.tolist() == [9]


@pytest.mark.parametrize(
    ("count", "labels", "message"),
    [(2, None, "no labels"), (2, [1], "for 2 clips"), (0, [], "no clips")],
)
def test_clips_and_labels_must_match(person, load, count, labels, message):
    with pytest.raises(UserError, match=message):
        load("arrays", [person(0)] * count, labels=labels, layout="ntu25")


def test_a_declared_layout_is_mapped_by_name_and_turned_upright(person):
    clip = person(0, joints=20)
    other = clip[:, [3, 2, 1, 0, *range(4, 20)]][..., [0, 2, 1]] * [1, -1, 1]
    [read] = read_for_prediction("arrays", [other], UTD20, layout="kinect20:z")
    assert_array_equal(read.keypoints[:, 0], clip)


def test_lacking_joints_come_from_their_neighbours_and_depth_from_nowhere(person):
    clip = person(0, joints=17)
    flat = replace(KINECT20, axes=("x", "y", "confidence"))
    [read] = read_for_prediction("arrays", [clip], flat, layout="coco17:xyz:y")
    assert_allclose(read.keypoints[:, 0, 0, :2], clip[:, 11:13, :2].mean(axis=1))
    assert (read.keypoints[..., 2] == 1).all()
    with pytest.raises(UserError, match="no depth"):
        read_for_prediction("arrays", [clip[..., :2]], KINECT20, layout="coco17:xy")
    with pytest.raises(UserError, match="lacks 17 joints"):
        unnamed = replace(COCO17, joints=tuple("abcdefghijklmnopq"), axes=("x", "y", "z"))
        read_for_prediction("arrays", [clip], COCO17, layout=unnamed)
