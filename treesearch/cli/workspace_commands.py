"""The commands that list, stop, follow and delete what a workspace holds."""

import sys
from typing import Annotated

import typer
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

import treesearch
from dashboards.terminal import show_search, show_searches
from treesearch.cli.options import Facts, JsonOption, WorkspaceOption, respond

commands = typer.Typer()

AddressOption = Annotated[
    str | None, typer.Option(help="Ray's job server, if the job was submitted from elsewhere.")
]


@commands.command("list")
def list_workspace(
    kind: Annotated[str | None, typer.Argument(help="Only datasets, searches or models.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the datasets, searches and registered models."""
    respond(lambda: treesearch.list_workspace(kind, workspace=workspace), _show_listing, as_json)


@commands.command()
def stop(
    search: str,
    address: AddressOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop a running or submitted search. Its command resumes it."""

    def show(console: Console, facts: Facts) -> None:
        told = "has stopped" if facts["stopped"] else "was not running"
        advice = " Its command resumes it." * (facts["state"] != "finished")
        console.print(f"The search {search} {told}: {facts['state']}.{advice}")

    respond(lambda: treesearch.stop(search, address=address, workspace=workspace), show, as_json)


@commands.command()
def follow(
    search: str,
    address: AddressOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Follow a search's progress, or its job's log, until it ends. Ctrl-C leaves it running."""
    respond(
        lambda: treesearch.follow(search, address=address, workspace=workspace),
        show_search,
        as_json,
    )


@commands.command()
def delete(
    kind: Annotated[str, typer.Argument(help="dataset, search or model.")],
    name: Annotated[str, typer.Argument(help="For one version of a model, NAME/VERSION.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask on a terminal.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete a dataset, search or model, unless a model or another search needs it."""

    def confirm(what: str) -> bool:
        return yes or not sys.stdin.isatty() or typer.confirm(f"Delete {what}?", err=True)

    def show(console: Console, facts: Facts) -> None:
        advice = " `treesearch clean` frees its networks." * (facts["kind"] == "search")
        done = f"Deleted the {facts['kind']} {name}.{advice}"
        console.print(done if facts["deleted"] else "Nothing was deleted.")

    respond(
        lambda: treesearch.delete(kind, name, confirm=confirm, workspace=workspace), show, as_json
    )


def _show_listing(console: Console, facts: Facts) -> None:
    shows = {"datasets": _show_datasets, "searches": show_searches, "models": _show_models}
    for number, (kind, listed) in enumerate(facts.items()):
        if number:
            console.print()
        if readable := [one for one in listed if "error" not in one]:
            shows[kind](console, {kind: readable})
        for one in listed:
            if "error" in one:
                console.print(f"{one['name']}: {one['error']}")
        if not listed:
            console.print(f"No {kind} yet.")


def _show_datasets(console: Console, facts: Facts) -> None:
    table = _table("Dataset", "Clips", "Classes", "Subjects", "Layout", "Size")
    for one in facts["datasets"]:
        if "storage" in one:
            table.add_row(one["name"], "", "", "", "", "in the storage")
            continue
        counts = (f"{count:,}" for count in (one["clips"], len(one["classes"]), one["subjects"]))
        table.add_row(one["name"], *counts, one["layout"], decimal(one["bytes"]))
    console.print(table)


def _show_models(console: Console, facts: Facts) -> None:
    table = _table("Model", "Version", "Aliases", "From the search")
    for model in facts["models"]:
        for one in model["versions"]:
            aliases = [alias for alias, held in model["aliases"].items() if held == one["version"]]
            table.add_row(model["name"], str(one["version"]), ", ".join(aliases), one["search"])
    console.print(table)


def _table(*headings: str) -> Table:
    table = Table(box=None)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
