"""A sheet of skeleton clips, on which a wrong layout is seen at once."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_FRAMES_SHOWN = 5
_COLOURS = {"left": "#0072b2", "right": "#d55e00", "middle": "#333333"}
_SECOND_PERSON_ALPHA = 0.4


def draw_clips(
    clips: Sequence[tuple[str, np.ndarray]],
    bones: Sequence[tuple[int, int]],
    mirror: Sequence[tuple[int, int]],
    title: str,
) -> Figure:
    """Draw one row of frames for each (caption, clip).

    A clip is (frames, people, joints, 2), with the second axis pointing up and NaN for a joint
    that was not seen. `mirror` holds (left, right) pairs of joints.
    """
    figure = Figure(
        figsize=(2 + 1.9 * _FRAMES_SHOWN, 0.9 + 1.9 * len(clips)), layout="constrained"
    )
    figure.suptitle(title, parse_math=False)
    sides = {left: "left" for left, _ in mirror} | {right: "right" for _, right in mirror}
    colours = [_COLOURS[sides.get(end) or sides.get(start, "middle")] for start, end in bones]
    grid = figure.subplots(len(clips), 1 + _FRAMES_SHOWN, squeeze=False)
    for (caption, clip), (margin, *panels) in zip(clips, grid, strict=True):
        for axes in margin, *panels:
            axes.set_axis_off()
        lines = [textwrap.fill(line, 24, max_lines=3) for line in caption.splitlines()[:2]]
        margin.text(0, 0.5, "\n".join(lines), va="center", fontsize=9, parse_math=False)
        occupied = np.flatnonzero(~np.isnan(clip).all(axis=(1, 2, 3)))
        picks = np.linspace(0, len(occupied) - 1, _FRAMES_SHOWN).round().astype(int)
        frames = np.unique(occupied[picks])
        low, high = (limit(clip[frames], axis=(0, 1, 2)) for limit in (np.nanmin, np.nanmax))
        reach = 0.55 * (high - low).max() or 1
        x, y = (low + high) / 2
        for frame, axes in zip(frames, panels, strict=False):
            axes.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach), aspect="equal")
            axes.set_title(f"frame {frame}", fontsize=8, color="#666666")
            _draw_people(axes, clip[frame], bones, colours)
    keys = [Line2D([], [], color=colour, label=side) for side, colour in _COLOURS.items()]
    keys.append(
        Line2D([], [], color=_COLOURS["middle"], alpha=_SECOND_PERSON_ALPHA, label="second person")
    )
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def save_sheet(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings():
        # A label in a script that the font lacks shows as boxes; the skeletons still show.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, dpi=90)


def _draw_people(
    axes: Axes, people: np.ndarray, bones: Sequence[tuple[int, int]], colours: list[str]
) -> None:
    for pose, alpha in zip(people, (1, _SECOND_PERSON_ALPHA), strict=False):
        segments = [pose[list(bone)] for bone in bones]
        axes.add_collection(LineCollection(segments, colors=colours, linewidths=1.6, alpha=alpha))
        axes.plot(*pose.T, ".", color=_COLOURS["middle"], markersize=3, alpha=alpha)
