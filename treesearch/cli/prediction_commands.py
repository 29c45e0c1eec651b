"""The commands that put a model to work on clips."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

import treesearch
from treesearch.cli.options import Facts, JsonOption, WorkspaceOption, respond

commands = typer.Typer()

ModelArgument = Annotated[
    str, typer.Argument(help="Such as models:/actions@champion, or a model's folder.")
]
FormatArgument = Annotated[
    str, typer.Argument(help="As for import; or poses, for pose files of any kind.")
]
LayoutOption = Annotated[
    str | None,
    typer.Option(help="The files' joints and axes, if not the model's: a name or a YAML file."),
]
FpsOption = Annotated[float | None, typer.Option(help="The videos' frames a second.")]
SizeOption = Annotated[
    str | None, typer.Option(help="The videos' size, such as 1920x1080, for poses in fractions.")
]
CheckOption = Annotated[
    bool, typer.Option(help="Skip a clip that is unlike all the model's training clips.")
]
_CLIP_COLUMNS = ("clip", "label", "probability", "summary", "cost", "answer", "path")
_SEGMENT_COLUMNS = ("clip", "label", "start_frame", "end_frame", "probability", "start", "end")
_WELL_JUDGED = 0.8
_TURN_END = re.compile(r" ([01]\.\d\d)( > |$)")
_FIGURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "top5": "Top-5 accuracy",
    "majority": "Always the commonest class",
}


@commands.command()
def predict(
    model_uri: ModelArgument,
    format: FormatArgument,
    source: Annotated[Path, typer.Argument(help="A file or folder of clips; no labels needed.")],
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each clip's path through the tree.")
    ] = False,
    accuracy: Annotated[
        float | None,
        typer.Option(help="Such as 0.99: answer with as many classes as it takes to be so right."),
    ] = None,
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Find the actions in untrimmed recordings.")
    ] = False,
    layout: LayoutOption = None,
    fps: FpsOption = None,
    size: SizeOption = None,
    check: CheckOption = True,
    csv: Annotated[
        Path | None, typer.Option(help="Write a table: all probabilities, or the segments.")
    ] = None,
    boris: Annotated[Path | None, typer.Option(help="Write the timeline as BORIS's xlsx.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the timeline into a PNG file.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Classify clips with a model, or find the actions in long recordings."""
    respond(
        lambda: treesearch.predict(
            model_uri,
            format,
            source,
            explain=explain,
            accuracy=accuracy,
            timeline=timeline,
            layout=layout,
            fps=fps,
            size=size,
            check=check,
            csv=csv,
            boris=boris,
            plot=plot,
            workspace=workspace,
        ),
        _show_predictions,
        as_json,
    )


@commands.command()
def evaluate(
    model_uri: ModelArgument,
    format: FormatArgument,
    source: Annotated[Path, typer.Argument(help="A file or folder of labelled clips.")],
    layout: LayoutOption = None,
    fps: FpsOption = None,
    size: SizeOption = None,
    check: CheckOption = True,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on labelled clips, and say if it trained on some of them."""
    respond(
        lambda: treesearch.evaluate(
            model_uri,
            format,
            source,
            layout=layout,
            fps=fps,
            size=size,
            check=check,
            workspace=workspace,
        ),
        _show_scores,
        as_json,
    )


def _show_predictions(_: Console, facts: Facts) -> None:
    if "segments" in facts:
        _print_rows(facts["segments"], _SEGMENT_COLUMNS)
        for own in facts["recordings"]:
            if own["judged"] < _WELL_JUDGED:
                share = f"{1 - own['judged']:.0%}"
                print(f"{own['clip']}: {share} was passed over. {own['reason']}", file=sys.stderr)
    else:
        _print_rows(list(map(_with_plain_path, facts["predictions"])), _CLIP_COLUMNS)
    _print_notes(facts)


def _with_plain_path(row: Facts) -> Facts:
    """`a 0.87 > b 0.82`, the form that scripts parse, would read as arithmetic."""

    def in_words(turn: re.Match[str]) -> str:
        return f" ({float(turn[1]):.0%})" + ("; then " if turn[2] else "")

    return {**row, "path": _TURN_END.sub(in_words, row["path"])} if "path" in row else row


def _print_rows(rows: Sequence[Mapping[str, Any]], possible: Sequence[str]) -> None:
    columns = [name for name in possible if not rows or any(name in row for row in rows)]
    # Not through the console, which would turn the tabs into spaces.
    print("\t".join(columns))
    for row in rows:
        print("\t".join(_cell(row.get(name, "")) for name in columns))


def _cell(value: object) -> str:
    if isinstance(value, list):
        return " | ".join(value)
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _print_notes(facts: Facts) -> None:
    if "use" in facts:
        print(facts["use"], file=sys.stderr)
    for row in facts["skipped"]:
        print(f"Skipped {row['clip']}: {row['reason']}", file=sys.stderr)


def _show_scores(console: Console, facts: Facts) -> None:
    _print_notes(facts)
    classes = Table("Class", "Count", "Precision", "Recall", "F1", box=None)
    for name, own in facts["per_class"].items():
        shares = (f"{own[key]:.1%}" for key in ("precision", "recall", "f1"))
        classes.add_row(name, str(own["support"]), *shares)
    parts = {f"All {facts['scored']:,} {facts['unit']}s": facts}
    if unseen := facts["unseen"]:
        parts[f"The {unseen['scored']:,} not trained on"] = unseen
    figures = Table("", *parts, box=None)
    for key, title in _FIGURES.items():
        if key in facts:
            figures.add_row(title, *(f"{part[key]:.1%}" for part in parts.values()))
    if "timeline" in facts:
        cells = (f"{p['timeline']['f1']:.1%}" if "timeline" in p else "" for p in parts.values())
        figures.add_row(f"Segment F1 at IoU {facts['timeline']['iou']}", *cells)
    console.print(classes, "", figures, "", *_caveats(facts), sep="\n")


def _caveats(facts: Facts) -> list[str]:
    if facts["trained_on"] is None:
        lines = [
            "Whether the model trained on any of these clips is not known, because its search "
            "and dataset are not in this workspace."
        ]
    elif facts["trained_on"]:
        lines = [
            f"The model trained on {facts['trained_on']:,} of these clips or on copies of them, "
            "so the figures that include them are too high."
        ]
    else:
        lines = ["The model trained on none of these clips."]
    if facts["training_subjects"]:
        lines.append(f"Subjects whose ids it trained on: {facts['training_subjects']:,}.")
    if facts["unknown_labels"]:
        names = ", ".join(facts["unknown_labels"])
        lines.append(f"These labels are no class of the model, and count as errors: {names}.")
    if facts["skipped"]:
        lines.append(f"Clips that were skipped, and are in no figure: {len(facts['skipped']):,}.")
    return lines
