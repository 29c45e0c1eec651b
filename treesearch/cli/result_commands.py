"""The commands that show what searches found."""

import sys
import threading
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

import treesearch
from treesearch.cli.options import Facts, JsonOption, WorkspaceOption, respond

commands = typer.Typer()


@commands.command()
def compare(
    searches: Annotated[list[str], typer.Argument(metavar="SEARCH...")],
    csv: Annotated[Path | None, typer.Option(help="Also write the table as CSV.")] = None,
    latex: Annotated[Path | None, typer.Option(help="Also write it as a LaTeX table.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Also write a page, node by node.", metavar="FILE.html")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put searches side by side, each tested against the first."""
    respond(
        lambda: treesearch.compare(
            searches, csv_file=csv, latex_file=latex, out=out, workspace=workspace
        ),
        _show_comparison,
        as_json,
    )


@commands.command()
def report(
    search: Annotated[str, typer.Argument(help="A finished search.")],
    out: Annotated[
        Path | None, typer.Option(help="Write a copy here.", metavar="FILE.html")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a search's HTML report."""
    respond(
        lambda: treesearch.report(search, out=out, workspace=workspace),
        lambda console, facts: console.print(facts["report"]),
        as_json,
    )


@commands.command()
def export(
    model_uri: Annotated[str, typer.Argument(help="models:/NAME@ALIAS, or a model's folder.")],
    out: Annotated[Path, typer.Option(help="A new folder.", metavar="DIR")],
    onnx: Annotated[
        bool, typer.Option("--onnx", help="Also write model.onnx, for onnxruntime.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model to a folder that `predict` and MLflow load on any machine."""
    respond(
        lambda: treesearch.export(model_uri, out=out, onnx=onnx, workspace=workspace),
        lambda console, facts: console.print(
            *(facts[k] for k in ("path", "onnx") if k in facts), sep="\n"
        ),
        as_json,
    )


@commands.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser, if run from a terminal.")] = True,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve the MLflow UI on 127.0.0.1 until Ctrl-C."""
    with suppress(KeyboardInterrupt), ExitStack() as serving:

        def start() -> Facts:
            url = serving.enter_context(treesearch.ui(port=port, workspace=workspace))
            if browser and sys.stderr.isatty():
                webbrowser.open(url)
            return {"url": url}

        respond(
            start,
            lambda console, facts: console.print(f"{facts['url']} (Ctrl-C stops it)"),
            as_json,
        )
        sys.stdout.flush()
        threading.Event().wait()


def _show_comparison(console: Console, facts: Facts) -> None:
    table = Table(box=None)
    for title in ("Search", "Data", "Val loss", "Fused", "Flat", "Ensemble", "Against the first"):
        table.add_column(title, overflow="fold")
    for row in facts["searches"]:
        paired = ""
        if row["p_value"] is not None:
            paired = f"+{row['only_this']} -{row['only_first']} of {row['shared_clips']:,}"
            paired += f", p = {row['p_value']:.2g}"
            if row["resampled_subjects"]:
                paired += f" over {row['resampled_subjects']} subjects"
        table.add_row(
            row["search"],
            f"{row['dataset']} ({row['protocol']})",
            f"{row['val_log_loss']:.3f}",
            *(f"{row[name]:.1%}" for name in ("fused", "flat", "flat_ensemble")),
            paired,
        )
    console.print(table)
    for group in facts["repeats"]:
        spread = f"{group['mean']['fused']:.1%} ± {group['sd']['fused']:.1%} (mean ± sd)"
        console.print(f"{', '.join(group['searches'])} differ only in their seeds: {spread}")
    console.print("Accuracies are on test clips. Choose between searches by validation loss.")
    for warning in facts["warnings"]:
        console.print(f"Warning: {warning}")
