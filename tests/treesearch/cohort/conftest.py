import csv

import numpy as np
import pytest

import treesearch
from treesearch.examples.generated_actions import write_table
from treesearch.examples.generated_interviews import write_interviews


@pytest.fixture(scope="session")
def interviews(tmp_path_factory, workspace):
    """Import generated interviews under a name. `edit(row)` changes or drops a row."""

    def make(name, participants=30, weakness=0.55, edit=lambda row: row, scale=lambda row: 1):
        folder = tmp_path_factory.mktemp("private-interviews")
        write_interviews(folder, participants, weakness)
        manifest, layout = folder / "manifest.csv", folder / "layout.yaml"
        rows = list(csv.DictReader(manifest.read_text().splitlines()))
        for path, row in {row["path"]: row for row in rows}.items():
            np.save(folder / path, np.load(folder / path) * scale(row))
        rows = [kept for row in rows if (kept := edit(row))]
        write_table(manifest, [list(rows[0]), *(list(row.values()) for row in rows)])
        treesearch.import_dataset(
            "manifest", manifest, name=name, layout=layout, workspace=workspace.root
        )
        return manifest

    return make
