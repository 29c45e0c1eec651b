"""An imported dataset: one Parquet file with a row for each clip and its facts in the footer."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from treesearch.data.layout import Layout
from treesearch.data.sharing import file_name, stored_file, stored_names
from treesearch.errors import UserError
from treesearch.workspace import Where, Workspace, checked_name

FORMAT_VERSION = 2
"""Version 1 has no notes, and its named splits keep only copies apart. See `protocols`."""
FACTS_KEY = "treesearch"
SCHEMA = pa.schema(
    [
        ("clip", pa.string()),
        ("label", pa.string()),
        ("subject", pa.string()),
        ("recording", pa.string()),
        ("splits", pa.string()),  # JSON: protocol -> train, val or test
        ("columns", pa.string()),  # JSON: the manifest's other columns
        ("frames", pa.int32()),
        ("people", pa.int8()),
        ("missing", pa.float32()),
        ("keypoints", pa.binary()),  # little-endian float32 (frames, people, joints, axes)
    ]
)


class Dataset:
    """Lists and arrays are in clip order. Text that is not known is ""."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem
        try:
            # The file stays open, so a later import under this name does not change this object.
            self._file = pq.ParquetFile(path, pre_buffer=False)
            facts = json.loads((self._file.metadata.metadata or {})[FACTS_KEY.encode()])
        except (OSError, KeyError, ValueError) as error:
            raise UserError(
                f"{path} is damaged or is no dataset. Import the data again with --replace."
            ) from error
        if facts["version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {facts['version']}, and this treesearch reads up to "
                f"{FORMAT_VERSION}. Upgrade treesearch, or import the data again."
            )
        self.version: int = facts["version"]
        self.notes: list[str] = facts.get("notes", [])
        self.fingerprint: str = facts["fingerprint"]
        self.source_format: str = facts["format"]
        self.layout = Layout.from_dict(facts["layout"])
        self.classes: tuple[str, ...] = tuple(facts["classes"])
        self.protocol_notes: dict[str, str] = facts["protocols"]
        self.skipped: list[dict[str, str]] = facts["skipped"]
        self.copies: list[list[int]] = facts["copies"]
        """Groups of clips that are, or overlap, one recording."""
        self.performers: int | None = facts["performers"]
        self._last_group: tuple[int, pa.ChunkedArray] | None = None

        self._index = self._file.read(SCHEMA.names[:-1], use_threads=False)
        self.clips: list[str] = self._index["clip"].to_pylist()
        self.subjects: list[str] = self._index["subject"].to_pylist()
        self.recordings: list[str] = self._index["recording"].to_pylist()
        self.frames: np.ndarray = self._index["frames"].to_numpy()
        self.people_per_clip: np.ndarray = self._index["people"].to_numpy()
        self.missing: np.ndarray = self._index["missing"].to_numpy()
        """The share of joints not seen, over the frames that each person is in."""
        self.people = int(self.people_per_clip.max())
        numbers = {name: number for number, name in enumerate(self.classes)}
        labels = self._index["label"].to_pylist()
        self.labels = np.array([numbers.get(label, -1) for label in labels], np.int64)
        """Indices into `classes`; -1 for a clip without a label."""

    def __len__(self) -> int:
        return len(self.clips)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.path,)

    @property
    def subject_count(self) -> int:
        return self.performers or len(set(self.subjects) - {""})

    @cached_property
    def identity(self) -> str:
        """Unlike the fingerprint, it covers the clips' ids and the manifest's other columns."""
        described = json.dumps([self.fingerprint, self.clips, self.columns])
        return hashlib.sha256(described.encode()).hexdigest()[:32]

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The manifest's other columns, for use as attributes and covariates."""
        return self._unpacked("columns")

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """For each protocol that the source names: `train`, `val`, `test` or "" for each clip."""
        return self._unpacked("splits")

    def keypoints(self, clip: str) -> np.ndarray:
        """(frames, people, joints, axes) in the source's units, the main actor first.

        A joint that was not seen is NaN. `people` is this clip's own count, 1 or 2.
        """
        if clip not in self._rows:
            raise UserError(
                f"The dataset {self.name} has no clip {clip!r}. Its ids are like "
                f"{self.clips[0]!r}."
            )
        row = self._rows[clip]
        group = int(np.searchsorted(self._group_starts, row, side="right")) - 1
        return self._array(row, self._group(group)[row - int(self._group_starts[group])])

    def iter_keypoints(self) -> Iterator[np.ndarray]:
        """Every clip's keypoints in turn, with only a few megabytes in memory."""
        for group, start in enumerate(self._group_starts[:-1].tolist()):
            for row, cell in enumerate(self._group(group), start):
                yield self._array(row, cell)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {clip: row for row, clip in enumerate(self.clips)}

    @cached_property
    def _group_starts(self) -> np.ndarray:
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        return np.cumsum([0, *(group.num_rows for group in groups)])

    def _group(self, group: int) -> pa.ChunkedArray:
        if self._last_group is None or self._last_group[0] != group:
            table = self._file.read_row_group(group, ["keypoints"], use_threads=False)
            self._last_group = group, table["keypoints"]
        return self._last_group[1]

    def _array(self, row: int, cell: pa.BinaryScalar) -> np.ndarray:
        shape = self.frames[row], self.people_per_clip[row], -1, len(self.layout.axes)
        return np.frombuffer(cell.as_buffer(), "<f4").reshape(shape).copy()

    def _unpacked(self, column: str) -> dict[str, list[str]]:
        encoded = self._index[column].combine_chunks().dictionary_encode()
        records = [json.loads(text) for text in encoded.dictionary.to_pylist()]
        rows = encoded.indices.to_pylist()
        keys = dict.fromkeys(key for record in records for key in record)
        return {key: [records[row].get(key, "") for row in rows] for key in keys}


def dataset_path(name: str, workspace: Where = None) -> Path:
    folder = Workspace.locate(workspace).local / "datasets"
    return folder / f"{checked_name(name, 'dataset')}.parquet"


def open_dataset(name: str, workspace: Where = None) -> Dataset:
    """Open the dataset that was imported under `name`: on this machine, or else in the storage."""
    home = Workspace.locate(workspace)
    path = dataset_path(name, replace(home, storage=None))
    if path.is_file():
        return Dataset(path)
    if home.storage and (dataset := _fetch(name, home)):
        return dataset
    names = {other.stem for other in path.parent.glob("*.parquet")}
    names.update(stored_names(home) if home.storage else ())
    raise UserError(
        f"There is no dataset {name!r} in {home.files().name} (it has: "
        f"{', '.join(sorted(names)) or 'none'}). "
        f"Make it with `treesearch import FORMAT SOURCE --name {name}`."
    )


def _fetch(name: str, workspace: Workspace) -> Dataset | None:
    """The storage's dataset of this name, from a copy on this machine."""
    if not (held := stored_file(workspace, name)):
        return None
    path = dataset_path(name, workspace)
    if path.is_file() and file_name(copy := Dataset(path)) == held:
        return copy
    workspace.files().download(f"datasets/{held}", path)
    return Dataset(path)
