"""Clips that are already in memory: arrays, lists of them and DataFrames."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np
import pandas

from treesearch.data import tables
from treesearch.data.clips import Source
from treesearch.data.readers import manifest
from treesearch.data.readers.arrays import array_recording
from treesearch.data.readers.pose_table import read_pose_table
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.request import Request
from treesearch.errors import UserError

_KEYPOINTS = "keypoints"


def read(
    source: Any,
    request: Request,
    labels: Iterable[Any] | None = None,
    subjects: Iterable[Any] | None = None,
) -> Source:
    """Every form becomes a manifest, so that the same rules hold as for files."""
    table = _as_manifest(source)
    for name, values in ("label", labels), ("subject", subjects):
        if values is not None:
            cells = np.array(list(values), object)
            if cells.shape not in ((len(table),), (len(table), 1)):
                raise UserError(
                    f"{name}s has the shape {cells.shape}, for {len(table)} clips. Give one for "
                    "each clip."
                )
            table = table.assign(**{name: cells.ravel()})
    if _KEYPOINTS not in table.columns:
        return manifest.read_manifest(tables.Held(table), request)
    if request.labelled and table.columns.difference([_KEYPOINTS, "clip", "subject"]).empty:
        raise UserError("The clips have no labels. Give labels=, with one for each clip.")
    held = [_recording(clip, n, request) for n, clip in enumerate(table[_KEYPOINTS])]
    named = table.drop(columns=_KEYPOINTS).assign(path=range(len(table)))
    recordings = {str(number): recording for number, recording in enumerate(held)}
    return manifest.read_manifest(tables.Held(named), request, recordings)


def _as_manifest(source: Any) -> pandas.DataFrame:
    if isinstance(source, pandas.DataFrame):
        return source
    if not isinstance(source, Sized) or not isinstance(source, Iterable) or not len(source):
        raise UserError(
            "There are no clips. Give a path, an array, a list of them or a DataFrame."
        )
    if isinstance(source, Mapping):
        return _as_manifest(list(source.values())).assign(clip=list(source))
    clips = [source] if getattr(source, "ndim", 0) == 3 else list(source)
    # Cell by cell, or NumPy would stack clips of one length.
    return pandas.DataFrame({_KEYPOINTS: np.fromiter(clips, object, len(clips))})


def _recording(clip: Any, number: int, request: Request) -> Recording:
    try:
        if isinstance(clip, pandas.DataFrame):
            return read_pose_table(tables.Held(clip), request.layout)
        return array_recording(clip, request.layout)
    except UserError as error:
        raise UserError(f"Clip {number}: {error}") from error
