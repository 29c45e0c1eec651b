"""Classifies files of clips with a registered tree."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException

from treesearch.data.clips import Clip, Skipped
from treesearch.data.readers import read_for_prediction
from treesearch.errors import UserError
from treesearch.model.tree_model import TreeModel
from treesearch.tracking.client import explained, known_models, open_client
from treesearch.workspace import Workspace

_BATCH_FRAMES = 100_000


def predict(
    model_uri: str,
    format: str,
    source: str | Path,
    *,
    explain: bool = False,
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """Classify each clip of `source`. `model_uri` is `models:/NAME@ALIAS`, `models:/NAME/VERSION`
    or a model's folder. With `explain`, each prediction has its path through the tree."""
    model = load_model(model_uri, Workspace.locate(workspace))
    predictions: list[dict[str, Any]] = []
    skipped: list[dict[str, str]] = []
    for batch in _batches(read_for_prediction(format, source, model.layout)):
        clips = [clip for clip in batch if isinstance(clip, Clip)]
        skipped += [{"clip": s.clip, "reason": s.reason} for s in batch if isinstance(s, Skipped)]
        for clip, found in zip(clips, model.predict([c.keypoints for c in clips]), strict=True):
            row = {"clip": clip.id, "label": found.label, "probability": found.probability}
            predictions.append(row | {"path": found.explanation} if explain else row)
    if not predictions:
        reason = f" {skipped[0]['clip']}: {skipped[0]['reason']}" if skipped else ""
        raise UserError(f"{source} holds no clip that can be used.{reason}")
    return {"predictions": predictions, "skipped": skipped}


def load_model(uri: str, workspace: Workspace) -> TreeModel:
    """Reads the model's data with this release's code; the code in the model is not run."""
    if not uri.startswith("models:/"):
        if not Path(uri).is_dir():
            raise UserError(f"{uri!r} is no model. Give models:/NAME@ALIAS, or a model's folder.")
        return TreeModel.load(Path(uri) / "data" / "model")
    name, by_alias, alias = uri.removeprefix("models:/").partition("@")
    workspace = workspace.of("model", name.partition("/")[0])
    client, _ = open_client(workspace)
    try:
        if by_alias:
            version = client.get_model_version_by_alias(name, alias)
        else:
            version = client.get_model_version(*name.partition("/")[::2])
        location = client.get_model_version_download_uri(version.name, version.version)
    except MlflowException as error:
        raise UserError(f"There is no model {uri}. {known_models(client)}") from error
    with tempfile.TemporaryDirectory() as scratch:
        with explained(workspace):
            copy = download_artifacts(location, dst_path=scratch, tracking_uri=client.tracking_uri)
        return TreeModel.load(Path(copy) / "data" / "model")


def _batches(clips: Iterable[Clip | Skipped]) -> Iterator[list[Clip | Skipped]]:
    batch: list[Clip | Skipped] = []
    frames = 0
    for clip in clips:
        batch.append(clip)
        frames += len(clip.keypoints) if isinstance(clip, Clip) else 0
        if frames >= _BATCH_FRAMES:
            yield batch
            batch, frames = [], 0
    yield batch
