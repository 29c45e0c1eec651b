"""`predict`: a model's label for each clip, or its timeline of each recording."""

from pathlib import Path
from typing import Any

from treesearch.api.classification import classified, default_order, notice
from treesearch.api.timelines import timelines
from treesearch.data.layout import Layout
from treesearch.data.readers import open_for_model
from treesearch.errors import UserError
from treesearch.model.checked_model import CheckedModel
from treesearch.model.saved_model import NamedPrediction
from treesearch.registry.loading import model_files
from treesearch.workspace import Where, Workspace
from treesearch.workspace.outputs import as_csv, write_output


def predict(
    model_uri: str | Path,
    format: str,
    source: Any,
    *,
    explain: bool = False,
    accuracy: float | None = None,
    timeline: bool = False,
    layout: str | Path | Layout | None = None,
    fps: float | None = None,
    size: str | None = None,
    check: bool = True,
    csv: str | Path | None = None,
    boris: str | Path | None = None,
    plot: str | Path | None = None,
    workspace: Where = None,
) -> dict[str, Any]:
    """Classify each clip of `source`: a path in `format`, or arrays or a DataFrame.

    `model_uri` is `models:/NAME@ALIAS`, `models:/NAME/VERSION` or a model's folder. `explain` adds
    each clip's path through the tree. `accuracy` adds an `answer`, which holds as many classes as
    it takes to be right that often. `layout` is the source's own, if it is not the model's. With
    `check`, a clip that is unlike all training clips is skipped.

    With `timeline`, each clip is an untrimmed recording, and the result holds its `segments`.
    `csv`, and for a timeline `boris` and `plot`, name files to write.
    """
    if timeline and (explain or accuracy is not None):
        raise UserError("--explain and --accuracy are for clips. Leave them out of a --timeline.")
    if (boris or plot) and not timeline:
        raise UserError("--boris and --plot write a timeline. Add --timeline.")
    with model_files(str(model_uri), Workspace.locate(workspace)) as folder:
        checked = CheckedModel.load(folder, check)
    model = checked.model
    reading: dict[str, Any] = {"main_person": default_order(model), "fps": fps, "size": size or ""}
    opened = open_for_model(format, source, model.layout, layout, **reading)
    if timeline:
        return timelines(checked, opened, fps, csv, boris, plot) | {"device": model.device}
    found, skipped = classified(checked, opened.clips, accuracy)
    predictions = [_described(each, explain) for each in found]
    if csv:
        write_output(csv, as_csv(_table(predictions, skipped)))
    return {"predictions": predictions, "skipped": skipped, "device": model.device} | notice(model)


def _described(found: NamedPrediction, explain: bool) -> dict[str, Any]:
    own = found.prediction
    row = {
        "clip": found.name,
        "label": own.label,
        "probability": own.probability,
        "cost": own.cost,
        "answer": own.answer,
        "path": own.explanation if explain else None,
        "probabilities": own.probabilities,
    }
    return {key: value for key, value in row.items() if value is not None} | dict(found.details)


def _table(predictions: list[dict[str, Any]], skipped: list[dict[str, str]]) -> list[dict]:
    """A row for each clip. That of a skipped clip has only its reason."""
    rows = [
        {
            key: " | ".join(value) if isinstance(value, list) else value
            for key, value in row.items()
            if key != "probabilities"
        }
        | {f"p({name})": chance for name, chance in row["probabilities"].items()}
        for row in predictions
    ]
    blank = dict.fromkeys([*rows[0], "reason"], "")
    return [blank | row for row in (*rows, *skipped)]
