"""`import` and `inspect`, as functions that return what `--json` prints."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace as with_fields
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from treesearch.data.clips import Clip, Skipped, Source
from treesearch.data.dataset import Dataset, dataset_path, open_dataset
from treesearch.data.layout import Layout
from treesearch.data.protocols import protocol_names, split
from treesearch.data.readers import open_source
from treesearch.data.readers.request import Request, is_path
from treesearch.data.sharing import publish
from treesearch.data.writer import store_dataset
from treesearch.errors import UserError
from treesearch.workspace import Workspace


def import_dataset(
    format: str,
    source: Any,
    *,
    name: str,
    layout: str | Path | Layout | None = None,
    workspace: str | Path | None = None,
    replace: bool = False,
    labels: Iterable[Any] | None = None,
    subjects: Iterable[Any] | None = None,
    fps: float | None = None,
    size: str | None = None,
    background: bool = False,
) -> dict[str, Any]:
    """Read, clean and store the clips of `source` as the dataset `name`.

    `source` is a path, or clips in memory: an array, a list or dict of arrays, or a DataFrame.
    `labels` and `subjects` have one value for each such clip. `fps` and `size` (`"1920x1080"`)
    describe the videos. With `background`, the time between a manifest's scenes becomes a class.
    A different dataset of that name is overwritten only with `replace`.
    """
    home = Workspace.locate(workspace)
    own = dataset_path(name, with_fields(home, storage=None))
    path = own if own.exists() else dataset_path(name, home)
    request = Request.of(source, layout, fps=fps, size=size, background=background)
    opened = open_source(format, source, request, labels, subjects)
    clips = with_fields(opened, clips=_with_progress(opened))
    # A copy of the storage's dataset may always give way: `publish` guards the original.
    store_dataset(
        path, clips, format.lower() if is_path(source) else "arrays", replace or path != own
    )
    publish(dataset := Dataset(path), home, replace)
    return _summary(dataset)


def inspect_dataset(
    name: str, *, workspace: str | Path | None = None, out: str | Path | None = None
) -> dict[str, Any]:
    """Describe a dataset, and draw a few clips into `out` or else beside the dataset's file."""
    from treesearch.data.preview import draw_preview

    dataset = open_dataset(name, workspace)
    figure = Path(out).expanduser() if out else dataset.path.with_suffix(".png")
    draw_preview(dataset, figure)
    return {**_summary(dataset), "figure": str(figure)}


def _with_progress(source: Source) -> Iterator[Clip | Skipped]:
    """Show a bar on a terminal, and a line now and then in a log."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    pause = 0.1 if console.is_terminal else 10.0
    # Drawn from this thread, because workers are forked while it shows.
    with Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    ) as progress:
        task, shown = progress.add_task("Importing", total=source.count), time.monotonic()
        for done, clip in enumerate(source.clips, start=1):
            yield clip
            if time.monotonic() - shown > pause:
                shown = time.monotonic()
                progress.update(task, completed=done, refresh=True)
                if not console.is_terminal:
                    console.print(f"Importing: {done:,} of {source.count:,} clips")


def _split_notes(dataset: Dataset) -> list[str]:
    """What a search would say of the source's own split."""
    try:
        return list(filter(None, [split(dataset).note])) if dataset.splits else []
    except UserError as error:
        return [str(error)]


def _summary(dataset: Dataset) -> dict[str, Any]:
    counts = np.bincount(dataset.labels + 1, minlength=len(dataset.classes) + 1).tolist()
    return {
        "name": dataset.name,
        "format": dataset.source_format,
        "fingerprint": dataset.fingerprint,
        "layout": dataset.layout.name,
        "joints": len(dataset.layout.joints),
        "axes": list(dataset.layout.axes),
        "clips": len(dataset),
        "classes": list(dataset.classes),
        "clips_per_class": dict(zip(dataset.classes, counts[1:], strict=True)),
        "unlabelled": counts[0],
        "subjects": dataset.subject_count,
        "people": dataset.people,
        "two_person_clips": int((dataset.people_per_clip == 2).sum()),
        "frames": {
            "min": int(dataset.frames.min()),
            "median": int(np.median(dataset.frames)),
            "max": int(dataset.frames.max()),
        },
        "missing_joints": float(np.average(dataset.missing, weights=dataset.frames)),
        "columns": list(dataset.columns),
        "protocols": protocol_names(dataset),
        "notes": [*dataset.notes, *_split_notes(dataset)],
        "skipped": dataset.skipped,
        "duplicates": [[dataset.clips[clip] for clip in group] for group in dataset.copies],
    }
