"""A setting that is fixed, chosen from a list, or drawn from a range."""

from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

if TYPE_CHECKING:
    import optuna

Value = TypeVar("Value")
FORMS = ("<value>", "<list>", "<range>")
"""What pydantic puts in an error's path for the three forms."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Range(Section, Generic[Value]):
    low: Value
    high: Value
    log: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> "Range[Value]":
        low: Any = self.low
        if low > self.high or (self.log and low <= 0):
            raise ValueError("low must be at most high, and above 0 if log is true")
        return self


def _form(setting: object) -> str:
    return FORMS[2 if isinstance(setting, dict | Range) else 1 if isinstance(setting, list) else 0]


def choice_of(kind: Any) -> Any:
    """The type of a setting that is one `kind` or a list of them."""
    several = Annotated[list[kind], Field(min_length=1), Tag(FORMS[1])]
    return Annotated[
        Annotated[kind, Tag(FORMS[0])] | several,
        Discriminator(lambda setting: FORMS[isinstance(setting, list)]),
    ]


def number_of(kind: Any) -> Any:
    """The type of a setting that is one `kind`, a list of them, or a range."""
    several = Annotated[list[kind], Field(min_length=1), Tag(FORMS[1])]
    ranged = Annotated[Range[kind], Tag(FORMS[2])]
    return Annotated[Annotated[kind, Tag(FORMS[0])] | several | ranged, Discriminator(_form)]


def suggest(trial: "optuna.Trial", name: str, setting: Any) -> Any:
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
