"""Figures as text that an HTML page can hold."""

import base64
import io
import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
_LABEL_LENGTH = 26
_NO_METADATA: dict[str, Any] = {"Software": None}
_PANEL_INCHES, _PANEL_DOTS_PER_INCH = (3.4, 2.9), 170


def panel(x_label: str = "", y_label: str = "") -> Axes:
    """A chart of its own, as wide as a phone. Its title and users' names belong in the page."""
    axes = Figure(_PANEL_INCHES, layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    axes.set_xlabel(x_label, fontsize=9)
    axes.set_ylabel(y_label, fontsize=9)
    return axes


def panel_uri(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    return _data_uri(as_png(axes.figure, _PANEL_DOTS_PER_INCH))


def heat_map_uri(matrix: np.ndarray, limit: float) -> str:
    """A pixel for each entry, from blue at -`limit` to red at `limit`."""
    buffer = io.BytesIO()
    imsave(buffer, matrix, -limit, limit, "RdBu_r", "png", metadata=_NO_METADATA)
    return _data_uri(buffer.getvalue())


def as_png(figure: Figure, dots_per_inch: int = 110) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A script that the font lacks is drawn as boxes.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=dots_per_inch, metadata=_NO_METADATA)
    return buffer.getvalue()


def short(label: str) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    half = _LABEL_LENGTH // 2
    return label if len(label) <= _LABEL_LENGTH else f"{label[: half - 1]}…{label[-half:]}"


def _data_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
