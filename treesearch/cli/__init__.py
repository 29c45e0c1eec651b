"""The `treesearch` command. Each command imports its heavy libraries only when it runs."""

import gc
import json
import signal
import sys

import typer

from treesearch.cli import data, models, results, searches
from treesearch.errors import UserError

app = typer.Typer(
    help="Find the best decision tree of skeleton-action classifiers. A research tool.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (data, searches, results, models):
    app.add_typer(module.commands)


def main() -> None:
    # A scheduler's SIGTERM then stops a search or the UI as cleanly as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries make a million lasting objects. Sweeping them costs seconds, at exit too.
    gc.set_threshold(50_000)
    try:
        app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)}))
        sys.exit(2)
    finally:
        gc.freeze()
