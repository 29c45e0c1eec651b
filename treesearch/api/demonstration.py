"""The whole job on generated clips: import, search, promote, report."""

import shlex
import sys
from pathlib import Path
from typing import Any

from treesearch.api.datasets import import_dataset
from treesearch.api.searches import search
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
    import_dataset("manifest", manifest, name=name, layout=layout, workspace=home.root)
    found = search(
        "ados" if ados else "auto",
        data=name,
        name=name,
        budget=_BUDGET,
        overrides={} if ados else {"attributes": str(clips / "attributes.csv")},
        workspace=home.root,
    )

    from treesearch.api.reports import report
    from treesearch.registry.promotion import promote

    promoted = promote(name, model=name, workspace=home.root)
    program = sys.argv[0] if Path(sys.argv[0]).stem == "treesearch" else "treesearch"
    return found | {
        "about": about,
        "model_uri": promoted["model_uri"],
        "version": promoted["version"],
        "report": report(name, workspace=home.root)["report"],
        "ui_command": shlex.join([program, "ui", "--workspace", str(home.root)]),
    }
