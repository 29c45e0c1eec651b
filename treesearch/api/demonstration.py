"""The whole job on generated clips: import, search, promote, report."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from treesearch.api.datasets import import_dataset
from treesearch.api.searches import search
from treesearch.errors import UserError
from treesearch.examples.generated_actions import ACTIONS, write_clips
from treesearch.examples.generated_interviews import write_interviews
from treesearch.workspace import Workspace

_NAME = "demo"
_SUBJECTS, _TAKES = 10, 4
_BUDGET = "110s"
_ABOUT = (
    f"The clips are synthetic: {len(ACTIONS)} generated actions by {_SUBJECTS} generated bodies. "
    "The accuracy says nothing about real data."
)
_PARTICIPANTS = 40
_ABOUT_ADOS = (
    "The interviews are synthetic, with a difference between the arms planted in one group. "
    "They say nothing about autism. Their manifest, to copy from, is {}"
)


def demo(*, ados: bool = False, workspace: str | Path | None = None) -> dict[str, Any]:
    """Run everything under the name `demo`, or `demo-ados`. Run again, it only shows it."""
    home, name = Workspace.locate(workspace), f"{_NAME}-ados" if ados else _NAME
    clips = home.root / "examples" / name
    about = _ABOUT_ADOS.format(clips / "manifest.csv") if ados else _ABOUT
    print(about, file=sys.stderr)
    if ados:
        write_interviews(clips, _PARTICIPANTS)
    else:
        write_clips(clips, _SUBJECTS, _TAKES)
    manifest, layout = clips / "manifest.csv", clips / "layout.yaml"
    preset, settings = "ados", {}
    if not ados:
        preset, settings = "auto", {"attributes": str(clips / "attributes.csv")}
    with _as_command(home, "import", "manifest", manifest, "--name", name, "--layout", layout):
        import_dataset("manifest", manifest, name=name, layout=layout, workspace=home.root)
    sets = [f"--set={key}={value}" for key, value in settings.items()]
    with _as_command(home, "search", preset, "--data", name, "--name", name, *sets):
        found = search(
            preset, data=name, name=name, budget=_BUDGET, overrides=settings, workspace=home.root
        )

    from treesearch.api.reports import report
    from treesearch.registry.promotion import promote

    with _as_command(home, "promote", name, "--model", name):
        promoted = promote(name, model=name, workspace=home.root)
    return found | {
        "about": about,
        "model_uri": promoted["model_uri"],
        "version": promoted["version"],
        "report": report(name, workspace=home.root)["report"],
        "ui_command": _command(home, "ui"),
    }


@contextmanager
def _as_command(home: Workspace, *arguments: str | Path) -> Iterator[None]:
    """A step's advice may name flags that `demo` lacks, so add the command that has them."""
    try:
        yield
    except UserError as error:
        if "--" not in str(error):
            raise
        raise UserError(
            f"{error}\nThe flags are those of this step of the demo, which you can run yourself:\n"
            f"  {_command(home, *arguments)}\nOr run the demo in a new --workspace."
        ) from error


def _command(home: Workspace, *arguments: str | Path) -> str:
    program = sys.argv[0] if Path(sys.argv[0]).stem == "treesearch" else "treesearch"
    return shlex.join([program, *map(str, arguments), "--workspace", str(home.root)])
