"""The page that puts searches side by side, node by node."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from dashboards.pages import page
from dashboards.tree_diagram import pooled_accuracy

Facts = Mapping[str, Any]
Decision = tuple[tuple[str, ...], ...]


def render_comparison(comparison: Facts, records: Sequence[Facts], use: str) -> str:
    """`comparison` is what `compare` returns, and `records` are its searches' records."""
    specs = [record["spec"] for record in records]
    settings = {key: [spec.get(key) for spec in specs] for own in specs for key in own}
    return page(
        "comparison.html.jinja",
        **comparison,
        nodes=_node_rows(records),
        settings={key: own for key, own in settings.items() if own.count(own[0]) < len(own)},
        use=use,
    )


def _node_rows(records: Sequence[Facts]) -> list[Facts]:
    """A row for each decision that any tree makes. Those that most searches share come first."""
    made: dict[Decision, list[list[Facts]]] = defaultdict(lambda: [[] for _ in records])
    titles: dict[Decision, str] = {}
    for column, record in enumerate(records):
        folds = record["result"]["folds"] if record["spec"]["task"] != "study" else []
        for node in (node for fold in folds for node in fold["nodes"]):
            sides = (sorted(record["classes"][label] for label in side) for side in node["sides"])
            made[decision := tuple(sorted(map(tuple, sides)))][column].append(node)
            if node["named"] and max(map(len, decision)) > 1:
                titles[decision] = node["name"]
    order = sorted(made, key=lambda one: (-sum(map(bool, made[one])), -sum(map(len, one)), one))
    return [
        {
            "title": titles.get(decision),
            "sides": decision,
            "cells": list(map(_pooled, made[decision], records, strict=True)),
        }
        for decision in order
    ]


def _pooled(nodes: Sequence[Facts], record: Facts) -> Facts | None:
    """Over the folds whose trees have the node."""
    if not nodes:
        return None
    accuracy, clips = pooled_accuracy(nodes)
    folds = len(record["result"]["folds"])
    return {
        "accuracy": accuracy,
        "clips": clips,
        "folds": f"{len(nodes)} of {folds} folds" if folds > 1 else "",
    }
