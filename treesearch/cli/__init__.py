"""The `treesearch` command. Each command imports its heavy libraries only when it runs."""

import gc
import json
import signal
import sys
from typing import Annotated

import typer

from treesearch.cli import (
    cluster_commands,
    data_commands,
    model_commands,
    prediction_commands,
    result_commands,
    search_commands,
    workspace_commands,
)
from treesearch.errors import UserError
from treesearch.version import __version__
from treesearch.workspace.config import without_secrets

app = typer.Typer(
    help="Find the best decision tree of skeleton-action classifiers. A research tool.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    data_commands,
    search_commands,
    cluster_commands,
    result_commands,
    model_commands,
    prediction_commands,
    workspace_commands,
):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"treesearch {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def main() -> None:
    # A scheduler's SIGTERM then stops a search or the UI as cleanly as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries make a million lasting objects. Sweeping them costs seconds, at exit too.
    gc.set_threshold(50_000)
    try:
        app()
    except (UserError, OSError) as error:
        message = without_secrets(str(error))
        if "No space left" in message:
            message = f"The disk is full. Free some of it, as with `treesearch clean`. {message}"
        print(f"Error: {message}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": message}))
        sys.exit(2)
    finally:
        if "triton" not in sys.modules:  # It would report its unswept objects as leaks.
            gc.freeze()
