"""How searches are printed."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from dashboards.durations import duration
from dashboards.outline import tree_rows

Facts = Mapping[str, Any]


def show_estimate(console: Console, facts: Facts) -> None:
    each = " and ".join(f"{amount:g} {name}" for name, amount in facts["worker_resources"].items())
    console.print(
        f"{facts['workers']} workers, with {each} each. A step of the {facts['size']} network "
        f"takes {1000 * facts['step_seconds']:,.0f} ms.\n"
        f"{duration(facts['budget'])} buys about {facts['trials']:,} trials of "
        f"{facts['steps_per_trial']:,} steps.\n"
        f"Memory: {decimal(facts['worker_bytes'])} a worker, and {decimal(facts['data_bytes'])} "
        "of clips a machine."
    )


def show_demo(console: Console, facts: Facts) -> None:
    show_search(console, facts)
    console.print(f"\n{facts['about']}")
    console.print(f"The model is registered as {facts['model_uri']}")
    console.print(f"The report is {facts['report']}")
    console.print(f"To compare the runs in the MLflow UI: {facts['ui_command']}")


def show_searches(console: Console, facts: Facts) -> None:
    if not facts["searches"]:
        console.print("No searches yet. Start one with: treesearch search auto --data DATA")
        return
    table = Table("Search", "State", "Dataset", "Protocol", "Time", "Test accuracy", box=None)
    for one in facts["searches"]:
        accuracy = f"{one['test']['fused']:.1%}" if one["test"] else ""
        cells = (one[key] for key in ("name", "state", "dataset", "protocol"))
        table.add_row(*cells, duration(one["seconds"]), accuracy)
    console.print(table)


def show_search(console: Console, facts: Facts) -> None:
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
    if "table" in facts:
        _show_table(console, facts["table"])
    elif facts.get("kind") == "study":
        _show_cohort(console, facts)
    elif facts["test"]:
        _show_tree(console, facts)


def _show_table(console: Console, facts: Facts) -> None:
    console.print(f"\n{facts['title']}, on test data", style="bold")
    cells = [["", *facts["columns"]]] + [
        [name, *("" if value is None else f"{value:.1%}" for value in values)]
        for name, values in facts["rows"].items()
    ]
    _print_rows(console, cells)
    console.print(f"The columns are the searches {', '.join(facts['searches'])}.")


def _show_cohort(console: Console, facts: Facts) -> None:
    (negative, positive), final = facts["classes"], facts["final"]
    scenes = ", ".join(filter(None, final["scenes"])) or "all"
    console.print(
        f"\n{facts['participants'][1]} participants labelled {positive} (positive), and "
        f"{facts['participants'][0]} labelled {negative}. Cross-validated, with 95% intervals:"
    )
    _print_rows(console, list(zip(["", *facts["headings"]], *facts["figure_rows"], strict=True)))
    by_fold = ", ".join(f"{fold['balanced_accuracy']:.1%}" for fold in facts["folds"])
    console.print(f"Balanced accuracy by fold: {by_fold}")
    console.print(
        f"Nodes: {', '.join(final['nodes'])}. Scenes: {scenes}. Fusion: {final['fusion']}."
    )
    console.print("\n".join(filter(None, [*facts["verdict"], facts["note"], facts["use"]])))


def _print_rows(console: Console, rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=None)
    for heading in rows[0]:
        table.add_column(heading, overflow="fold")
    for row in rows[1:]:
        table.add_row(*row)
    console.print(table)


def _show_tree(console: Console, facts: Facts) -> None:
    folds = facts["folds"]
    whose = f" of {folds[-1]['name']}" if len(folds) > 1 else ""
    console.print(f"\nThe tree{whose}, with each node's test accuracy (* has its own network):")
    for row in tree_rows(folds[-1]["nodes"], len(facts["classes"])):
        console.print(row["branch"] + _row_text(row["name"], row["node"]))
    console.print()
    _print_rows(console, facts["figure_rows"])
    if len(folds) > 1:
        console.print("By fold: " + ", ".join(f"{fold['test']['fused']:.1%}" for fold in folds))
    console.print("\n".join(filter(None, [*facts["verdict"], facts["note"]])))


def _row_text(name: str, node: Facts | None) -> str:
    if node is None:
        return name
    accuracy = "" if node["test_accuracy"] is None else f"  {node['test_accuracy']:.1%}"
    return f"[{name}]{accuracy}{' *' if node['own_network'] else ''}"
