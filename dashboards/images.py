"""Figures as text that an HTML page can hold."""

import base64
import io
import warnings

from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
_LABEL_LENGTH = 26


def data_uri(figure: Figure, dots_per_inch: int = 110) -> str:
    return f"data:image/png;base64,{base64.b64encode(as_png(figure, dots_per_inch)).decode()}"


def as_png(figure: Figure, dots_per_inch: int = 110) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A script that the font lacks is drawn as boxes; the page's own text still shows it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=dots_per_inch, metadata={"Software": None})
    return buffer.getvalue()


def short(label: str) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    half = _LABEL_LENGTH // 2
    return label if len(label) <= _LABEL_LENGTH else f"{label[: half - 1]}…{label[-half:]}"
