"""The commands that run and describe searches."""

from pathlib import Path
from typing import Annotated

import typer

import treesearch
from dashboards.terminal import (
    show_demo,
    show_estimate,
    show_repeats,
    show_search,
    show_searches,
    show_trials,
)
from treesearch.cli import options
from treesearch.cli.options import JsonOption, WorkspaceOption, respond

commands = typer.Typer()


@commands.command()
def demo(
    ados: Annotated[
        bool, typer.Option("--ados", help="A study of generated interviews instead.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import, search, promote and report on generated clips, in under 3 minutes."""
    respond(lambda: treesearch.demo(ados=ados, workspace=workspace), show_demo, as_json)


@commands.command()
def search(
    spec: options.SpecArgument,
    data: options.DataOption,
    name: options.NameOption = None,
    budget: options.BudgetOption = None,
    overrides: options.SetOption = None,
    address: Annotated[
        str | None, typer.Option(help="A Ray cluster that this machine is in: auto or HEAD:6379.")
    ] = None,
    storage: options.StorageOption = None,
    tracking_uri: options.TrackingOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what the budget buys, and the memory.")
    ] = False,
    gpus: Annotated[
        int | None, typer.Option(help="With --dry-run: plan for so many GPUs, not for those here.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the best tree for a dataset."""
    respond(
        lambda: treesearch.search(
            spec,
            data=data,
            name=name,
            budget=budget,
            overrides=overrides or (),
            address=address,
            storage=storage,
            tracking_uri=tracking_uri,
            dry_run=dry_run,
            gpus=gpus,
            workspace=workspace,
        ),
        show_estimate if dry_run else show_search,
        as_json,
    )


@commands.command()
def status(
    name: Annotated[str | None, typer.Argument(metavar="[SEARCH]")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show one search, or list them all."""
    show = show_searches if name is None else show_search
    respond(lambda: treesearch.status(name, workspace=workspace), show, as_json)


@commands.command()
def trials(
    search: Annotated[str, typer.Argument(help="A search, which may still be running.")],
    csv: Annotated[Path | None, typer.Option(help="Also write every setting as CSV.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a search's trials."""
    respond(
        lambda: treesearch.trials(search, csv_file=csv, workspace=workspace), show_trials, as_json
    )


@commands.command()
def repeat(
    search: Annotated[str, typer.Argument(help="A finished search.")],
    seeds: Annotated[int, typer.Option(help="How many, from the search's own upwards.")] = 3,
    out: Annotated[
        Path | None, typer.Option(help="Also write the frozen spec.", metavar="SPEC.yaml")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a search's winner again on several seeds, for a mean and a standard deviation."""
    respond(
        lambda: treesearch.repeat(search, seeds=seeds, out=out, workspace=workspace),
        show_repeats,
        as_json,
    )
