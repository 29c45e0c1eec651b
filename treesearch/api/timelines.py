"""`predict --timeline`, and the files that annotation tools import."""

import io
from pathlib import Path
from typing import Any

from treesearch.api.classification import fps_of, nothing_usable
from treesearch.data.clips import Skipped, Source
from treesearch.data.readers.untrimmed import read_untrimmed
from treesearch.errors import UserError
from treesearch.model.checked_model import CheckedModel
from treesearch.model.timeline import Segmenter
from treesearch.workspace.outputs import as_csv, write_output

Row = dict[str, Any]
_COLUMNS = ("clip", "label", "start_frame", "end_frame", "probability")


def timelines(
    checked: CheckedModel,
    opened: Source,
    fps: float | None,
    csv: str | Path | None,
    boris: str | Path | None,
    plot: str | Path | None,
) -> dict[str, Any]:
    segmenter = Segmenter(checked)
    if boris and opened.count > 1:
        raise UserError("BORIS imports one recording at a time. Give one file with --boris.")
    recordings: list[Row] = []
    segments: list[Row] = []
    skipped = []
    for each in read_untrimmed(opened, checked.model.layout):
        if isinstance(each, Skipped):
            skipped.append({"clip": each.clip, "reason": each.reason})
            continue
        name, rate, first = each.clip.id, fps_of(each.clip) or fps, each.first_frame
        if boris and not rate:
            raise UserError("BORIS counts in seconds. Give the frame rate with --fps.")
        found = segmenter.timeline(each.bodies, each.clean, first)
        if not found.judged:
            skipped.append(
                {"clip": name, "reason": f"No part of it can be judged. {found.reason}"}
            )
            continue
        span = {"start_frame": first, "end_frame": first + len(each.bodies)}
        recordings.append(
            {"clip": name, **span, "fps": rate, "judged": found.judged, "reason": found.reason}
        )
        for s in found.segments:
            row = dict(zip(_COLUMNS, (name, s.label, s.start, s.end, s.probability), strict=True))
            times = (
                {"start": round(s.start / rate, 3), "end": round(s.end / rate, 3)} if rate else {}
            )
            segments.append(row | times)
    if not recordings:
        raise nothing_usable(skipped)
    if csv:
        write_output(csv, _as_table(segments))
    if boris:
        write_output(boris, _as_boris_events(segments))
    if plot:
        write_output(plot, _as_picture(recordings, segments), ".png")
    return {"segments": segments, "recordings": recordings, "skipped": skipped}


def _as_table(segments: list[Row]) -> str:
    blank = dict.fromkeys([*_COLUMNS, *(key for row in segments for key in row)], "")
    return as_csv([blank | row for row in segments]) if segments else ",".join(blank) + "\n"


def _as_boris_events(segments: list[Row]) -> bytes:
    """BORIS reads a state as two rows with the same code: its start and its stop."""
    import openpyxl

    book, data = openpyxl.Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    sheet.append(["time", "subject", "code", "modifier", "comment"])
    for row in segments:
        for edge in ("start", "end"):
            comment = f"model-labelled, probability {row['probability']:.2f}"
            sheet.append([row[edge], "", row["label"], "", comment])
    for cell in sheet["C"]:
        cell.data_type = "s"  # Or a label that begins with = would be a formula.
    book.save(data)
    return data.getvalue()


def _as_picture(recordings: list[Row], segments: list[Row]) -> bytes:
    from dashboards.images import as_png
    from dashboards.timeline_chart import timeline_figure

    return as_png(timeline_figure(recordings, segments))
