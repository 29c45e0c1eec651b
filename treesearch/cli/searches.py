"""The commands that run and describe searches."""

from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

import treesearch
from dashboards.outline import tree_rows
from treesearch.cli.options import Facts, JsonOption, WorkspaceOption, respond
from treesearch.searching.budget import duration

commands = typer.Typer()


@commands.command()
def demo(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Import, search, promote and report on generated clips, in under 3 minutes."""
    respond(lambda: treesearch.demo(workspace=workspace), _show_demo, as_json)


@commands.command()
def search(
    spec: Annotated[str, typer.Argument(help="A preset, such as auto, or a YAML file.")],
    data: Annotated[str, typer.Option(help="An imported dataset.")],
    name: Annotated[
        str | None, typer.Option(help="An earlier search's name resumes or extends it.")
    ] = None,
    budget: Annotated[str | None, typer.Option(help="Wall-clock time, such as 10m.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="Change a spec key.", metavar="KEY=VALUE")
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
            workspace=workspace,
        ),
        _show_search,
        as_json,
    )


@commands.command()
def status(
    name: Annotated[str | None, typer.Argument(metavar="[SEARCH]")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show one search, or list them all."""
    show = _show_searches if name is None else _show_search
    respond(lambda: treesearch.status(name, workspace=workspace), show, as_json)


def _show_demo(console: Console, facts: Facts) -> None:
    _show_search(console, facts)
    console.print(f"\n{facts['about']}")
    console.print(f"The tree is registered as {facts['model_uri']}")
    console.print(f"The report is {facts['report']}")
    console.print(f"To compare the runs in the MLflow UI: {facts['ui_command']}")


def _show_searches(console: Console, facts: Facts) -> None:
    if not facts["searches"]:
        console.print("No searches yet. Start one with: treesearch search auto --data DATA")
        return
    table = Table("Search", "State", "Dataset", "Protocol", "Time", "Test accuracy", box=None)
    for one in facts["searches"]:
        accuracy = f"{one['test']['fused']:.1%}" if one["test"] else ""
        cells = (one[key] for key in ("name", "state", "dataset", "protocol"))
        table.add_row(*cells, duration(one["seconds"]), accuracy)
    console.print(table)


def _show_search(console: Console, facts: Facts) -> None:
    from treesearch.searching.summary import TITLES

    console.print(
        f"Search {facts['name']} on {facts['dataset']} ({facts['protocol']}): {facts['state']}, "
        f"{duration(facts['seconds'])} of {duration(facts['budget'])}",
        style="bold",
    )
    console.print(
        f"{facts['trees_scored']:,} trees scored, {facts['networks_trained']:,} networks trained, "
        f"{facts['networks_reused']:,} reused"
    )
    if facts["progress"]:
        console.print(facts["progress"])
    if not facts["test"]:
        return
    folds = facts["folds"]
    whose = f" of {folds[-1]['name']}" if len(folds) > 1 else ""
    console.print(f"\nThe tree{whose}, with each node's test accuracy (* has its own network):")
    for row in tree_rows(folds[-1]["nodes"], len(facts["classes"])):
        console.print(row["branch"] + _row_text(row["name"], row["node"]))
    table = Table(f"Test, {facts['test_clips']:,} clips", "Accuracy", "95% interval", box=None)
    for name, title in TITLES.items():
        low, high = facts["intervals"][name]
        table.add_row(title, f"{facts['test'][name]:.1%}", f"{low:.1%} to {high:.1%}")
    console.print()
    console.print(table)
    if len(folds) > 1:
        console.print("By fold: " + ", ".join(f"{fold['test']['fused']:.1%}" for fold in folds))
    console.print("\n".join(filter(None, [*facts["verdict"], facts["note"]])))


def _row_text(name: str, node: Facts | None) -> str:
    if node is None:
        return name
    accuracy = "" if node["test_accuracy"] is None else f"  {node['test_accuracy']:.1%}"
    return f"[{name}]{accuracy}{' *' if node['own_network'] else ''}"
