"""Wall time to the test accuracy at which a stock search of whole trees ends."""

import argparse
from typing import Any

from benchmarks.contest import Case, run_cases

_BUDGETS = (45, 60, 90, 180, 360)


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks search", description=__doc__)
    result = run_cases(parser, arguments, 30, _contest)
    ratios = [case["ratio"] for case in result["cases"].values()]
    return result | {"ratio": None if None in ratios else min(ratios)}


def _contest(case: Case) -> dict[str, Any]:
    """The ratio is None if no budget reaches the peer."""
    peer, tried = case.peer("tree"), []
    for budget in _BUDGETS:
        tried.append(found := case.product(budget))
        if found["accuracy"] >= peer["accuracy"]:
            ratio = round(peer["seconds"] / found["seconds"], 1)
            return {"peer": peer, "product": tried, "ratio": ratio}
    return {"peer": peer, "product": tried, "ratio": None}
