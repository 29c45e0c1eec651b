"""Datasets made by changing the generated clips."""

import csv

import numpy as np
import yaml

import treesearch
from treesearch.examples.generated_actions import write_table


def import_variant(
    workspace, generated, folder, name, keep, layout=None, change=lambda clip: clip
):
    """Import the generated clips for which `keep(row, number)` gives a row."""
    listed = csv.DictReader((generated / "manifest.csv").read_text("utf-8").splitlines())
    rows = [kept for number, row in enumerate(listed) if (kept := keep(row, number))]
    for row in rows:
        np.save(folder / row["path"], change(np.load(generated / row["path"])))
    write_table(folder / "manifest.csv", [list(rows[0]), *(row.values() for row in rows)])
    fields = yaml.safe_load((generated / "layout.yaml").read_text()) | (layout or {})
    (folder / "layout.yaml").write_text(yaml.safe_dump(fields))
    source, layout = folder / "manifest.csv", folder / "layout.yaml"
    treesearch.import_dataset(
        "manifest", source, name=name, layout=layout, workspace=workspace.root
    )
