"""A setting that is fixed, chosen from a list, or drawn from a range."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    Tag,
    model_validator,
)

if TYPE_CHECKING:
    import optuna

FORMS = ("<value>", "<list>", "<range>")
"""What pydantic puts in an error's path for the three forms."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Range[Value](Section):
    low: Value
    high: Value
    log: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Range[Value]:
        low: Any = self.low
        if low > self.high or (self.log and low <= 0):
            raise ValueError("low must be at most high, and above 0 if log is true")
        return self


def _form(setting: object) -> str:
    return FORMS[2 if isinstance(setting, dict | Range) else 1 if isinstance(setting, list) else 0]


def choice_of(kind: Any) -> GetPydanticSchema:
    """Marks a setting as one `kind` or a list of them."""
    return _one_of(_value_or_list(kind), lambda setting: FORMS[isinstance(setting, list)])


def number_of(kind: Any) -> GetPydanticSchema:
    """Marks a setting as one `kind`, a list of them, or a range."""
    return _one_of(_value_or_list(kind) | Annotated[Range[kind], Tag(FORMS[2])], _form)


def _value_or_list(kind: Any) -> Any:
    several = Annotated[list[kind], Field(min_length=1), Tag(FORMS[1])]
    return Annotated[kind, Tag(FORMS[0])] | several


def _one_of(forms: Any, form_of: Callable[[object], str]) -> GetPydanticSchema:
    # Told apart by their shape, so that a mistake gets one message and not one for each form.
    union = Annotated[forms, Discriminator(form_of)]
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(union))


def suggest(trial: optuna.Trial, name: str, setting: Any) -> Any:
    if isinstance(setting, Range):
        return trial.suggest_float(name, setting.low, setting.high, log=setting.log)
    if isinstance(setting, list):
        return trial.suggest_categorical(name, setting)
    return setting


def allows(setting: Any, value: Any) -> bool:
    """Whether Optuna could draw `value` for the setting."""
    if isinstance(setting, Range):
        return isinstance(value, float | int) and setting.low <= value <= setting.high
    return isinstance(setting, list) and value in setting


def choices(setting: Any) -> list[Any]:
    """Of a setting that is one value or a list."""
    return setting if isinstance(setting, list) else [setting]
