import json
from dataclasses import asdict

import numpy as np
import pytest

from treesearch.data.copies import components
from treesearch.data.layout import Layout
from treesearch.data.layouts import load_layout
from treesearch.data.skeletons import BUILT_IN
from treesearch.errors import UserError

FILE = """
joints: [head, neck, no, left_hand, right_hand]
bones: [[head, neck], [neck, no], [neck, left_hand], [neck, right_hand]]
mirror: [[left_hand, right_hand]]
center: no
up: -y
axes: [x, y, confidence]
"""


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_layout_is_one_graph_that_mirrors_onto_itself(name):
    layout = load_layout(name.upper())
    count = len(layout.joints)
    assert name.rstrip("b").endswith(str(count))
    assert len(set(layout.joints)) == count
    assert not components(count, np.array(layout.bones)).any()
    other = {a: b for pair in layout.mirror for a, b in (pair, pair[::-1])}
    bones = {frozenset(bone) for bone in layout.bones}
    assert {frozenset(other.get(joint, joint) for joint in bone) for bone in bones} == bones
    assert Layout.from_dict(json.loads(json.dumps(asdict(layout)))) == layout


def test_sides_follow_each_tool():
    assert load_layout("ntu").mirror[-2:] == ((21, 23), (22, 24))
    assert load_layout("BODY_25").mirror[3:6] == ((12, 9), (13, 10), (14, 11))
    assert load_layout("mediapipe33").mirror[:5] == ((1, 4), (2, 5), (3, 6), (7, 8), (9, 10))
    assert load_layout("coco17:xy").axes == ("x", "y")


def test_a_file_is_read_whatever_its_letter_case(tmp_path):
    path = tmp_path / "five.yaml"
    path.write_text("\ufeff" + FILE.replace("center: no", "Center: NO").replace("-y", "-Y"))
    assert load_layout(path) == Layout(
        name="five",
        joints=("head", "neck", "no", "left_hand", "right_hand"),
        bones=((0, 1), (1, 2), (1, 3), (1, 4)),
        mirror=((3, 4),),
        center=2,
        up="-y",
        axes=("x", "y", "confidence"),
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("center", "centre", "'centre'. Did you mean 'center'"),
        ("[head, neck],", "[haed, neck],", "bones: 'haed'.*Did you mean 'head'"),
        ("[head, neck],", "[head],", "bones.0"),
        ("center: no", "", "center"),
        ("-y", "z", "up"),
        ("x, y, confidence", "confidence, x, y", "axes"),
        ("[head, neck, no", "[head, head, no", "twice"),
        ("joints: [", "joints: [[", "not valid YAML"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, old, new, message):
    (tmp_path / "five.yaml").write_text(FILE.replace(old, new))
    with pytest.raises(UserError, match=rf"five\.yaml.*{message}"):
        load_layout(tmp_path / "five.yaml")


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(UserError, match="ntu25, kinect20"):
        load_layout("ntu26")
