"""Writing a dataset file, so that it appears whole or not at all."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from search_spaces.user_input import check_count
from treesearch.data import limits
from treesearch.data.cleaning.people import presence
from treesearch.data.clips import Clip, Skipped, Source
from treesearch.data.copies import CopyFinder
from treesearch.data.dataset import FACTS_KEY, FORMAT_VERSION, SCHEMA, Dataset
from treesearch.data.protocols import divides_people
from treesearch.data.text import natural_order
from treesearch.errors import UserError

_ROW_GROUP_BYTES = 8_000_000
_FINGERPRINTED = ("label", "subject", "recording", "splits", "frames", "people")


def store_dataset(path: Path, source: Source, format: str, replace: bool) -> None:
    """Write beside `path`, then rename. A different dataset there gives way only to `replace`."""
    partial = path.with_name(f".{path.stem}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.stem}.lock"), timeout=1):
            try:
                with partial.open("wb") as file, CopyFinder(source.layout, path.parent) as copies:
                    _write(file, copies, source, format)
                    file.flush()
                    os.fsync(file.fileno())
                kept = path.exists() and not replace
                if kept and not _interchangeable(Dataset(path), Dataset(partial)):
                    raise UserError(
                        f"A different dataset is already called {path.stem!r}. "
                        "Choose another --name, or add --replace to overwrite it."
                    )
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except Timeout as error:
        raise UserError(f"Another import is writing {path.stem!r}. Wait for it.") from error
    except OSError as error:
        raise UserError(f"{path} was not written: {error}.") from error


def _interchangeable(old: Dataset, new: Dataset) -> bool:
    """Whether searches of one would resume on the other: the same clips, and the same splits."""
    return (old.identity, old.copies) == (new.identity, new.copies) and (
        old.version == new.version or not divides_people(new)
    )


def _write(file: IO[bytes], copies: CopyFinder, source: Source, format: str) -> None:
    layout = asdict(source.layout)
    skeleton = {key: value for key, value in layout.items() if key != "aspect"} | {"name": ""}
    digest = hashlib.sha256(json.dumps(skeleton).encode())
    skipped: list[Skipped] = []
    labels: set[str] = set()
    rows: list[dict[str, Any]] = []
    kept = buffered = 0
    # Coordinates hardly compress, and plain pages read at the speed of the disk.
    with pq.ParquetWriter(
        file,
        SCHEMA,
        compression="none",
        use_dictionary=["label", "subject", "splits"],
        write_statistics=False,
    ) as writer:
        for clip in source.clips:
            if isinstance(clip, Skipped):
                skipped.append(clip)
                continue
            if buffered > _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(rows, SCHEMA))
                rows, buffered = [], 0
            rows.append(row := _row(clip))
            kept, buffered = kept + 1, buffered + clip.keypoints.nbytes
            digest.update(json.dumps([row[key] for key in _FINGERPRINTED]).encode())
            digest.update(row["keypoints"])
            copies.add(clip.keypoints, clip.label)
            labels.add(clip.label)
            check_count(len(labels), limits.CLASSES, "classes", "Check the labels.")
        if not kept:
            first = f" {skipped[0].clip}: {skipped[0].reason}" if skipped else ""
            raise UserError(f"None of the {len(skipped)} clips can be used.{first}")
        writer.write_table(pa.Table.from_pylist(rows, SCHEMA))
        footer = {
            "version": FORMAT_VERSION,
            "fingerprint": digest.hexdigest()[:32],
            "format": format,
            "layout": layout,
            "classes": _in_order(labels - {""}, source.class_order),
            "protocols": dict(source.protocols),
            "notes": source.notes,
            "performers": source.performers,
            "skipped": [{"clip": clip.clip, "reason": clip.reason} for clip in skipped],
            "copies": copies.groups(),
        }
        writer.add_key_value_metadata({FACTS_KEY: json.dumps(footer)})


def _row(clip: Clip) -> dict[str, Any]:
    return {
        "clip": clip.id,
        "label": clip.label,
        "subject": clip.subject,
        "recording": clip.recording,
        "splits": json.dumps(clip.splits, sort_keys=True),
        "columns": json.dumps(clip.columns),
        "frames": clip.keypoints.shape[0],
        "people": clip.keypoints.shape[1],
        "missing": float(np.isnan(clip.keypoints[..., 0])[presence(clip.keypoints)].mean()),
        "keypoints": clip.keypoints.astype("<f4", copy=False).tobytes(),
    }


def _in_order(labels: set[str], official: Iterable[str]) -> list[str]:
    known = [label for label in official if label in labels]
    return known + sorted(labels.difference(known), key=natural_order)
