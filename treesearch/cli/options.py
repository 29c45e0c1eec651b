"""The options and the two output forms that all commands share."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        help="The workspace folder. Default: $TREESEARCH_WORKSPACE, else ./treesearch-workspace.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
SpecArgument = Annotated[str, typer.Argument(help="A preset, such as auto, or a YAML file.")]
DataOption = Annotated[str, typer.Option(help="An imported dataset.")]
NameOption = Annotated[
    str | None, typer.Option(help="An earlier search's name resumes or extends it.")
]
BudgetOption = Annotated[str | None, typer.Option(help="Wall-clock time, such as 10m.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", help="Change a spec key.", metavar="KEY=VALUE")
]
StorageOption = Annotated[
    str | None, typer.Option(help="A shared path or an s3:// URI for data and networks.")
]
TrackingOption = Annotated[str | None, typer.Option(help="An MLflow server's address.")]

Facts = Mapping[str, Any]


def respond[Result: Facts](
    work: Callable[[], Result], show: Callable[[Console, Result], None], as_json: bool
) -> None:
    """Do `work` and print its result. What libraries print meanwhile goes to stderr."""
    with redirect_stdout(sys.stderr):
        result = work()
    if as_json:
        print(json.dumps(result))
    else:
        # Markup and emoji are off so that users' text stays text.
        show(Console(markup=False, emoji=False, highlight=False, soft_wrap=True), result)
