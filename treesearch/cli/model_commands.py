"""The commands that register trees."""

from typing import Annotated

import typer
from rich.console import Console

import treesearch
from treesearch.cli.options import Facts, JsonOption, WorkspaceOption, respond

commands = typer.Typer()

AliasOption = Annotated[str, typer.Option(help="The alias to move.")]


@commands.command()
def promote(
    search: Annotated[str, typer.Argument(help="A finished search.")],
    model: Annotated[str, typer.Option(help="The registered model's name.")],
    alias: AliasOption = "champion",
    force: Annotated[
        bool, typer.Option("--force", help="Move the alias even to a worse or incomparable tree.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Register a search's tree, and point an alias at it."""
    respond(
        lambda: treesearch.promote(
            search, model=model, alias=alias, force=force, workspace=workspace
        ),
        _show_version,
        as_json,
    )


@commands.command()
def rollback(
    model: Annotated[str, typer.Argument(help="A registered model.", metavar="NAME")],
    alias: AliasOption = "champion",
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give an alias back to the version that held it before."""
    respond(
        lambda: treesearch.rollback(model, alias=alias, workspace=workspace),
        _show_version,
        as_json,
    )


def _show_version(console: Console, facts: Facts) -> None:
    console.print(
        f"{facts['model_uri']} is version {facts['version']}, from the search {facts['search']}."
    )
