"""Reads a spec: the `auto` preset, then the user's preset or file, then each `--set`."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

import search_spaces
from search_spaces.dimensions import FORMS
from search_spaces.hyperparameters import ENCODER_SETTINGS, NODE_SETTINGS
from search_spaces.settings_file import is_range, laid_over, normalized, parsed, read_settings
from search_spaces.spec import Size, Spec
from search_spaces.user_input import UserError

PRESETS = {
    path.stem: path
    for path in sorted(Path(search_spaces.__file__).with_name("presets").glob("*.yaml"))
}
_MOST_BYTES = 1_000_000

SpecSource = str | Path | Mapping[str, Any]
"""A preset, a YAML file, or what such a file would hold."""
Overrides = Mapping[str, Any] | Sequence[str]
"""Values by dotted key, or `key=value` texts."""


def load_spec(source: SpecSource, overrides: Overrides = ()) -> Spec:
    fields = normalized(source) if isinstance(source, Mapping) else _preset_or_file(source)
    for key, value in _pairs(overrides):
        fields = laid_over(fields, normalized({key: value}))
    spec = _validated(_completed(fields))
    points = [dict(_typed(point, spec)) for point in spec.encoders.first_trials]
    encoders = spec.encoders.model_copy(update={"first_trials": points})
    return spec.model_copy(update={"encoders": encoders})


def changed(spec: Spec, changes: Mapping[str, Any]) -> Spec:
    """With other values at some dotted keys."""
    return _validated(laid_over(spec.model_dump(mode="json"), normalized(changes)))


def _preset_or_file(preset_or_file: str | Path) -> dict[str, Any]:
    path = PRESETS.get(str(preset_or_file).lower()) or Path(preset_or_file).expanduser()
    if not path.is_file():
        raise UserError(
            f"{str(preset_or_file)!r} is neither a file nor a preset ({', '.join(PRESETS)})."
        )
    fields = _read(path)
    for section, key in ((fields, "attributes"), (fields.get("network"), "checkpoint")):
        if isinstance(section, dict) and isinstance(file := section.get(key), str):
            section[key] = str(path.parent / Path(file.replace("\\", "/")).expanduser())
    return fields


def _validated(fields: dict[str, Any]) -> Spec:
    try:
        return Spec.model_validate(fields)
    except ValidationError as error:
        raise UserError(_explained(error).removeprefix(": ")) from None


def flattened(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key. A range stays one value."""
    flat: dict[str, Any] = {}
    for key, value in fields.items():
        if isinstance(value, dict) and not is_range(value):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _completed(fields: dict[str, Any]) -> dict[str, Any]:
    """`fields` laid over the preset that they extend."""
    name = str(fields.pop("extends", None) or "auto").lower()
    if name not in PRESETS:
        raise UserError(f"extends: {name!r} is not a preset. Choose from {', '.join(PRESETS)}.")
    base = _read(PRESETS[name])
    return laid_over(base if name == "auto" else _completed(base), fields)


def _read(path: Path) -> dict[str, Any]:
    if (fields := read_settings(path, _MOST_BYTES)) is None:
        raise UserError(f"{path} must hold `key: value` lines, such as `budget: 10m`.")
    return fields


def _pairs(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        yield from overrides.items()
        return
    for text in overrides:
        key, equals, value = text.partition("=")
        if not equals:
            raise UserError(f"--set {text}: write key=value, such as --set ms2l.mode=joint.")
        yield key, parsed(value, f"--set {text}")


def _typed(point: dict[str, Any], spec: Spec) -> Iterator[tuple[str, Any]]:
    names = [*ENCODER_SETTINGS, *NODE_SETTINGS]
    for name, value in flattened(normalized(point)).items():
        if name not in names:
            raise UserError(f"encoders.first_trials: {_unknown(name, names)}")
        section, _, key = name.partition(".")
        kind = type(getattr(spec, section)).model_fields[key].rebuild_annotation()
        try:
            yield name, TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            raise UserError(f"encoders.first_trials: {name}{_explained(error)}") from None


def _explained(error: ValidationError) -> str:
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    path = [str(part) for part in problem["loc"] if part not in FORMS and "[" not in str(part)]
    name = ".".join(path)
    if problem["type"] == "extra_forbidden":
        siblings = [
            ".".join([*path[:-1], key]) for key in (*Size.model_fields, "low", "high", "log")
        ]
        return _unknown(name, [*_keys(Spec), *(siblings if len(path) > 2 else [])])
    message = problem["msg"].removeprefix("Value error, ")
    given = problem["input"]
    return f"{name}: {message}" + ("." if isinstance(given, dict) else f", not {given!r}.")


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for key, field in model.model_fields.items():
        yield prefix + key
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _keys(field.annotation, f"{prefix}{key}.")


def _unknown(name: str, known: list[str]) -> str:
    same_ending = [key for key in known if key.endswith(f".{name.rpartition('.')[2]}")]
    nearest = get_close_matches(name, same_ending or known, n=1, cutoff=0 if same_ending else 0.7)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else "The preset auto.yaml lists them all."
    return f"Unknown key {name!r}. {advice}"
