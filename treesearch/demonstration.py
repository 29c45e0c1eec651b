"""The whole job on generated clips: import, search, promote, report."""

import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

from treesearch.data.verbs import import_dataset
from treesearch.searching.verbs import search
from treesearch.synthetic import ACTIONS, write_clips
from treesearch.workspace import Workspace

_NAME = "demo"
_SUBJECTS, _TAKES = 10, 4
_BUDGET = "110s"
_ABOUT = (
    f"The clips are synthetic: {len(ACTIONS)} generated actions by {_SUBJECTS} generated bodies. "
    "The accuracy says nothing about real data."
)


def demo(*, workspace: str | Path | None = None) -> dict[str, Any]:
    """Run everything under the name `demo`. Run again, it shows the same search."""
    home = Workspace.locate(workspace)
    print(_ABOUT, file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        clips = Path(scratch)
        write_clips(clips, _SUBJECTS, _TAKES)
        manifest, layout = clips / "manifest.csv", clips / "layout.yaml"
        import_dataset("manifest", manifest, name=_NAME, layout=layout, workspace=home.root)
        attributes = {"attributes": str(clips / "attributes.csv")}
        found = search(
            data=_NAME, name=_NAME, budget=_BUDGET, overrides=attributes, workspace=home.root
        )

    from treesearch.reporting import report
    from treesearch.tracking.registry import promote

    promoted = promote(_NAME, model=_NAME, workspace=home.root)
    program = sys.argv[0] if Path(sys.argv[0]).stem == "treesearch" else "treesearch"
    return found | {
        "about": _ABOUT,
        "model_uri": promoted["model_uri"],
        "version": promoted["version"],
        "report": report(_NAME, workspace=home.root)["report"],
        "ui_command": shlex.join([program, "ui", "--workspace", str(home.root)]),
    }
