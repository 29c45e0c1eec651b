"""What an MLflow model takes and gives. It is apart, so that packaging need not load PyTorch."""

from typing import Any

from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, Map

COLUMNS: dict[str, Any] = {
    "label": DataType.string,
    "probability": DataType.double,
    "path": DataType.string,
    "probabilities": Map(DataType.double),
    "cost": DataType.double,
    "answer": Array(DataType.string),
    "reason": DataType.string,
}
# An input schema would hold callers to one type of number and one count of axes, and bar lists.
SIGNATURE = ModelSignature(
    outputs=Schema([ColSpec(kind, name, required=False) for name, kind in COLUMNS.items()]),
    params=ParamSchema(
        [ParamSpec("accuracy", "double", None), ParamSpec("check", "boolean", True)]
    ),
)
