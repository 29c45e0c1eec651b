"""The commands that register trees and predict with them."""

import sys
from pathlib import Path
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


@commands.command()
def predict(
    model_uri: Annotated[str, typer.Argument(help="Such as models:/actions@champion.")],
    format: Annotated[
        str, typer.Argument(help="As for import; or npy, openpose, alphapose, mediapipe or poses.")
    ],
    source: Annotated[Path, typer.Argument(help="A file or folder of clips; no labels needed.")],
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each clip's path through the tree.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Classify clips with a registered tree."""
    respond(
        lambda: treesearch.predict(
            model_uri, format, source, explain=explain, workspace=workspace
        ),
        _show_predictions,
        as_json,
    )


def _show_version(console: Console, facts: Facts) -> None:
    console.print(
        f"{facts['model_uri']} is version {facts['version']}, from the search {facts['search']}."
    )


def _show_predictions(_: Console, facts: Facts) -> None:
    # Not through the console, which would turn the tabs into spaces.
    for row in facts["predictions"]:
        cells = (row["clip"], row["label"], f"{row['probability']:.3f}", row.get("path"))
        print("\t".join(filter(None, cells)))
    if "use" in facts:
        print(facts["use"], file=sys.stderr)
    for row in facts["skipped"]:
        print(f"Skipped {row['clip']}: {row['reason']}", file=sys.stderr)
