"""How searches are printed."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from dashboards.cohort_summary import cohort_summary
from dashboards.durations import duration
from dashboards.outline import tree_rows
from dashboards.tree_summary import as_text, findings, lowest_recalls

Facts = Mapping[str, Any]


def show_estimate(console: Console, facts: Facts) -> None:
    each = " and ".join(f"{amount:g} {name}" for name, amount in facts["worker_resources"].items())
    console.print(
        f"{facts['workers']} workers, with {each} each. A step of the {facts['size']} network "
        f"takes {1000 * facts['step_seconds']:,.0f} ms.\n"
        f"{duration(facts['budget'])} buys about {facts['trials']:,} trials of "
        f"{facts['steps_per_trial']:,} steps."
    )
    if stages := facts.get("stages"):
        shares = ", ".join(f"{stage} {share:.0%}" for stage, share in stages.items())
        console.print(f"Time: {shares}. Up to {facts['node_networks']} nodes may get a network.")
    worker = f"{decimal(facts['worker_bytes'])} a worker, and " if facts["worker_bytes"] else ""
    console.print(f"Memory: {worker}{decimal(facts['data_bytes'])} of clips a machine.")
    for note in filter(None, (facts.get("note"), facts["assumption"])):
        console.print(note)


def show_trials(console: Console, facts: Facts) -> None:
    """A line each, since a table of settings would be wider than any terminal."""
    for trial in facts["trials"]:
        name = " ".join(filter(None, (trial["fold"], trial["stage"], trial["node"])))
        scores = [
            f"{k} {trial[k]:.3f}" for k in ("val_log_loss", "tree_cost") if trial[k] is not None
        ]
        settings = " ".join(f"{key}={as_text(value)}" for key, value in trial["settings"].items())
        console.print(" | ".join([f"{name} {trial['number']}", trial["state"], *scores, settings]))


def show_repeats(console: Console, facts: Facts) -> None:
    titles = {
        "fused": "Fused tree",
        "balanced": "Balanced",
        "flat": "Flat",
        "flat_ensemble": "Ensemble",
    }
    rows = [[run["name"], *(f"{run['test'][key]:.1%}" for key in titles)] for run in facts["runs"]]
    if rows[1:]:
        spreads = (f"{facts['mean'][key]:.1%} ± {100 * facts['sd'][key]:.1f}" for key in titles)
        rows.append(["Mean ± sd", *spreads])
    if rows:
        _print_rows(console, [["Test accuracy", *titles.values()], *rows])
    if facts["spec"]:
        console.print(f"The frozen spec is {facts['spec']}")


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
    table = Table("Search", "State", "Dataset", "Protocol", "Time", "On test data", box=None)
    for one in facts["searches"]:
        accuracy = f"{one['test']['fused']:.1%} accuracy" if one["test"] else ""
        cells = (one[key] for key in ("name", "state", "dataset", "protocol"))
        table.add_row(*cells, duration(one["seconds"]), one.get("headline", accuracy))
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
    for part in cohort_summary(facts):
        if isinstance(part, str):
            console.print(part)
        else:
            _print_rows(console, part)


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
    console.print(
        f"\nThe tree{whose}, with each decision's balanced test accuracy (* has its own network):"
    )
    for row in tree_rows(folds[-1]["nodes"], len(facts["classes"])):
        console.print(row["branch"] + _row_text(row["name"], row["node"]))
    for sentence, rows in findings(facts):
        console.print(f"\n{sentence}")
        _print_rows(console, rows)
    console.print()
    _print_rows(console, facts["figure_rows"])
    if len(folds) > 1:
        console.print("By fold: " + ", ".join(f"{fold['test']['fused']:.1%}" for fold in folds))
    console.print(
        "\n".join(filter(None, [lowest_recalls(facts), *facts["verdict"], facts["note"]]))
    )


def _row_text(name: str, node: Facts | None) -> str:
    if node is None:
        return name
    # A record of format 1 has only the plain accuracy.
    figures = (node["test_balanced_accuracy"], node["test_accuracy"])
    accuracy = next((f"  {figure:.1%}" for figure in figures if figure is not None), "")
    return f"[{node['name']}]{accuracy}{' *' if node['own_network'] else ''}"
