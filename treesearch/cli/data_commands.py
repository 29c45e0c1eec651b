"""The `import` and `inspect` commands."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from treesearch.cli.options import JsonOption, WorkspaceOption, respond

commands = typer.Typer()

_LISTED = 10


@commands.command("import")
def import_command(
    format: Annotated[
        str,
        typer.Argument(
            help="manifest, ntu, pyskl, ctrgcn, stgcn, sbu, utd-mhad or nw-ucla.", metavar="FORMAT"
        ),
    ],
    source: Annotated[Path, typer.Argument(help="The data's file or folder.", metavar="SOURCE")],
    name: Annotated[str, typer.Option(help="What to call the dataset.")],
    layout: Annotated[
        str | None, typer.Option(help="A built-in layout, such as coco17, or a YAML file.")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="The frame rate, where a manifest has times but no fps.")
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(help="The videos' size, as in 1920x1080, for poses in fractions of it."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a different dataset of this name.")
    ] = False,
    background: Annotated[
        bool, typer.Option("--background", help="Make a class of the time between marked scenes.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read skeleton clips into a dataset in the workspace."""
    from treesearch.api.datasets import import_dataset

    respond(
        lambda: import_dataset(
            format,
            source,
            name=name,
            layout=layout,
            workspace=workspace,
            replace=replace,
            fps=fps,
            size=size,
            background=background,
        ),
        _show_import,
        as_json,
    )


@commands.command("inspect")
def inspect_command(
    name: Annotated[str, typer.Argument(help="The dataset's name.", metavar="DATA")],
    out: Annotated[
        Path | None, typer.Option(help="Where to draw (.png, .svg, .pdf). Default: the workspace.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a dataset and draw a few of its clips."""
    from treesearch.api.datasets import inspect_dataset

    respond(lambda: inspect_dataset(name, workspace=workspace, out=out), _show_inspection, as_json)


def _show_import(console: Console, facts: Mapping[str, Any]) -> None:
    _show_overview(console, facts)
    _show_problems(console, facts)
    console.print(f"Check the skeletons with: treesearch inspect {facts['name']}")


def _show_inspection(console: Console, facts: Mapping[str, Any]) -> None:
    _show_overview(console, facts)
    frames = facts["frames"]
    console.print(f"Frames: {frames['min']:,} to {frames['max']:,}, median {frames['median']:,}")
    console.print(f"Clips with two people: {facts['two_person_clips']:,}")
    console.print(f"Missing joints: {facts['missing_joints']:.1%}")
    if facts["columns"]:
        console.print(_printable(f"Other columns: {', '.join(facts['columns'])}"))
    console.print("Clips in each class:")
    for label, count in facts["clips_per_class"].items():
        console.print(_printable(f"{count:>8,}  {label}"))
    _show_problems(console, facts)
    console.print(_printable(f"A few clips are drawn in {facts['figure']}"))


def _show_overview(console: Console, facts: Mapping[str, Any]) -> None:
    subjects = f"{facts['subjects']:,} subjects" if facts["subjects"] else "subjects not known"
    console.print(
        f"{facts['name']}: {facts['clips']:,} clips, {len(facts['classes'])} classes, {subjects}"
    )
    console.print(
        _printable(
            f"Layout: {facts['layout']} ({facts['joints']} joints; {', '.join(facts['axes'])})"
        )
    )
    standard, *others = facts["protocols"]
    console.print(_printable(f"Protocols: {standard} (the default), {', '.join(others)}"))


def _show_problems(console: Console, facts: Mapping[str, Any]) -> None:
    for note in facts["notes"]:
        console.print(_printable(note))
    if facts["unlabelled"]:
        console.print(
            f"Clips without a label, which only MS²L pre-training uses: {facts['unlabelled']:,}"
        )
    skipped = [f"{entry['clip']}: {entry['reason']}" for entry in facts["skipped"]]
    copies = [", ".join(group[:_LISTED]) for group in facts["duplicates"]]
    for title, lines in ("Skipped clips", skipped), ("Groups of copied recordings", copies):
        console.print(f"{title}: {len(lines):,}")
        for line in lines[:_LISTED]:
            console.print(_printable(f"  {line}"))
        if len(lines) > _LISTED:
            console.print(f"  and {len(lines) - _LISTED:,} more, which --json lists")


def _printable(text: str) -> str:
    """Spell out control characters, so that a label cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
