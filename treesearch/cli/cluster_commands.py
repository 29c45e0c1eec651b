"""The commands that send a search to a cluster, and that free its storage."""

import sys
from typing import Annotated

import typer
from rich.console import Console
from rich.filesize import decimal

import treesearch
from dashboards.terminal import show_search
from treesearch.cli import options
from treesearch.cli.options import Facts, JsonOption, WorkspaceOption, respond

commands = typer.Typer()

_LISTED = 20


@commands.command()
def submit(
    spec: options.SpecArgument,
    data: options.DataOption,
    name: options.NameOption = None,
    budget: options.BudgetOption = None,
    overrides: options.SetOption = None,
    address: Annotated[
        str | None, typer.Option(help="Ray's job server, such as http://head:8265.")
    ] = None,
    storage: options.StorageOption = None,
    tracking_uri: options.TrackingOption = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return at once. Ctrl-C detaches too.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a search as a Ray Job, and follow its log."""
    respond(
        lambda: treesearch.submit(
            spec,
            data=data,
            name=name,
            budget=budget,
            overrides=overrides or (),
            address=address,
            storage=storage,
            tracking_uri=tracking_uri,
            detach=detach,
            workspace=workspace,
        ),
        show_search,
        as_json,
    )


@commands.command(hidden=True)
def run_submitted(name: str, job_id: str) -> None:
    from treesearch.api import submission

    submission.run_submitted(name, job_id)


@commands.command()
def clean(
    finished: Annotated[
        bool, typer.Option("--finished", help="Also finished searches' networks.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the files.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask on a terminal.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Free the files that no search or registered model needs."""

    def confirm(plan: Facts) -> bool:
        print(_listing("Will remove", plan), file=sys.stderr)
        return yes or not sys.stdin.isatty() or typer.confirm("Remove them?", err=True)

    def show(console: Console, facts: Facts) -> None:
        if dry_run and facts["files"]:
            console.print(_listing("Would remove", facts))
        else:
            console.print(f"Freed {decimal(facts['bytes'] * facts['removed'])}.")

    respond(
        lambda: treesearch.clean(
            finished=finished, dry_run=dry_run, confirm=confirm, workspace=workspace
        ),
        show,
        as_json,
    )


def _listing(action: str, plan: Facts) -> str:
    files = plan["files"]
    lines = [f"  {file['path']}" for file in files[:_LISTED]]
    more = [f"  and {len(files) - _LISTED:,} more, which --json lists"] * (len(files) > _LISTED)
    return "\n".join([f"{action} {len(files):,} files, {decimal(plan['bytes'])}:", *lines, *more])
