import numpy as np
from matplotlib.colors import to_hex

from dashboards.clip_sheet import draw_clips, save_sheet

BONES, MIRROR = [(0, 1), (0, 2), (0, 3)], [(1, 2)]
POSE = np.array([[0, 0], [-1, 0], [1, 0], [0, 1]], float)


def test_bones_are_drawn_by_side_in_frames_that_hold_somebody():
    clip = np.stack([np.stack([POSE, POSE + 3])] * 3)
    clip[1] = np.nan
    figure = draw_clips([("wave", clip)], BONES, MIRROR, "title")
    panels = [axes for axes in figure.axes if axes.collections]
    assert [axes.get_title() for axes in panels] == ["frame 0", "frame 2"]
    first, second = panels[0].collections
    np.testing.assert_array_equal(first.get_segments(), POSE[np.array(BONES)])
    assert len({to_hex(colour) for colour in first.get_colors()}) == 3
    assert second.get_alpha() < first.get_alpha()


def test_captions_stay_text(tmp_path):
    figure = draw_clips([(r"$\nope$ <b>", POSE[None, None])], BONES, MIRROR, r"$\nope$ 走")
    save_sheet(figure, tmp_path / "sheet.svg")
    assert r"$\nope$ &lt;b&gt;" in (tmp_path / "sheet.svg").read_text()
