"""The `treesearch` command. Each command imports its heavy libraries only when it runs."""

import json
import sys

import typer

from treesearch.cli import data, searches
from treesearch.errors import UserError

app = typer.Typer(
    help="Find the best decision tree of skeleton-action classifiers. A research tool.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(data.commands)
app.add_typer(searches.commands)


def main() -> None:
    try:
        app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)}))
        sys.exit(2)
