"""Puts finished searches side by side."""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dashboards.comparison_page import render_comparison
from treesearch.errors import UserError
from treesearch.evaluation.outcomes import load_groups, load_outcomes
from treesearch.evaluation.significance import enough_subjects, paired_test
from treesearch.workspace import Workspace
from treesearch.workspace.outputs import as_csv, write_output
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.result import RESEARCH_ONLY, TITLES
from treesearch.workspace.search_folder import SearchFolder

Row = dict[str, Any]

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def compare(
    searches: Sequence[str],
    *,
    csv_file: str | Path | None = None,
    latex_file: str | Path | None = None,
    out: str | Path | None = None,
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """One row for each search, with a paired test against the first on the clips they share.

    `repeats` sums up the searches that differ only in their seeds. `out` gets an HTML page.
    """
    if not searches:
        raise UserError("Name the searches to compare.")
    home = Workspace.locate(workspace)
    folders = [SearchFolder(home, name) for name in searches]
    finished = [folder.finished() for folder in folders]
    results = [f.results(result.number) for f, (_, result) in zip(folders, finished, strict=True)]
    tests = [
        load_outcomes(path, "test", len(result.folds))
        for path, (_, result) in zip(results, finished, strict=True)
    ]
    first, rows, warnings = finished[0][0], [], []
    for (record, result), test, path in zip(finished, tests, results, strict=True):
        row: Row = {"search": record.name, "dataset": record.dataset, "protocol": record.protocol}
        row |= {"seconds": round(record.seconds), "val_log_loss": result.val["fused_log_loss"]}
        row |= {"test_clips": len(test.rows)} | {name: result.test[name] for name in TITLES}
        row |= dict(zip(("fused_low", "fused_high"), result.intervals["fused"], strict=True))
        row |= dict.fromkeys(
            ("shared_clips", "only_this", "only_first", "p_value", "resampled_subjects")
        )
        rows.append(row)
        if record.fingerprint != first.fingerprint or record.spec["task"] != first.spec["task"]:
            warnings.append(f"{record.name} and {first.name} ran on different data or tasks.")
            continue
        if record.split_digest != first.split_digest:
            warnings.append(f"{record.name} and {first.name} split the data differently.")
        shared, own, theirs = np.intersect1d(test.rows, tests[0].rows, return_indices=True)
        if record is not first and len(shared):
            subjects = _subjects((path, own), (results[0], theirs))
            right = test.correct("fused")[own], tests[0].correct("fused")[theirs]
            paired = paired_test(*right, subjects)
            row["resampled_subjects"] = 0 if subjects is None else int(subjects.max()) + 1
            row["shared_clips"], row["p_value"] = len(shared), paired.p_value
            row["only_this"], row["only_first"] = paired.only_first, paired.only_second
    if csv_file:
        write_output(csv_file, as_csv(rows))
    if latex_file:
        write_output(latex_file, _as_latex(rows))
    records = [record for record, _ in finished]
    comparison = {"searches": rows, "repeats": _repeats(records, rows), "warnings": warnings}
    if out:
        described = [record.model_dump() for record in records]
        write_output(out, render_comparison(comparison, described, RESEARCH_ONLY), ".html")
    return comparison


def _subjects(*shared: tuple[Path, np.ndarray]) -> np.ndarray | None:
    """Those of the clips at these places of either result, if there are enough to resample."""
    for results, places in shared:
        if (groups := load_groups(results)) is not None:
            return enough_subjects(groups[places])
    return None


def _repeats(records: Sequence[SearchRecord], rows: Sequence[Row]) -> list[Row]:
    by_seed: dict[str, dict[int, Row]] = defaultdict(dict)
    for record, row in zip(records, rows, strict=True):
        rest = {k: v for k, v in record.spec.items() if not k.startswith(("seed", "resources."))}
        setup = json.dumps([record.fingerprint, record.split_digest, rest], sort_keys=True)
        by_seed[setup][record.spec["seed"]] = row

    def summary(group: Collection[Row]) -> Row:
        figures = {name: [row[name] for row in group] for name in ("val_log_loss", *TITLES)}
        known = {name: values for name, values in figures.items() if None not in values}
        return {
            "searches": [row["search"] for row in group],
            "mean": {name: statistics.fmean(values) for name, values in known.items()},
            "sd": {name: statistics.stdev(values) for name, values in known.items()},
        }

    return [summary(group.values()) for group in by_seed.values() if len(group) > 1]


def _as_latex(rows: list[Row]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\~^<>|&%$#_{}]", lambda m: _LATEX.get(m[0], f"\\{m[0]}"), text)

    def line(row: Row) -> str:
        fused, low, high, *others = (
            "--" if row[key] is None else f"{100 * row[key]:.1f}"
            for key in ("fused", "fused_low", "fused_high", "hard", "flat", "flat_ensemble")
        )
        names = [escaped(row[key]) for key in ("search", "dataset", "protocol")]
        p_value = "--" if row["p_value"] is None else f"{row['p_value']:.2g}"
        return " & ".join([*names, f"{fused} ({low}--{high})", *others, p_value]) + r" \\"

    header = r"Search & Data & Protocol & Fused tree (95\% CI) & Hard & Flat & Ensemble & $p$ \\"
    return "\n".join(
        [
            "% Test accuracy in percent; p: a paired test against the first row. Needs booktabs.",
            r"\begin{tabular}{lllrrrrr}",
            r"\toprule",
            header,
            r"\midrule",
            *map(line, rows),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )
